# shellcheck shell=sh
# client.sh STOP BODY CURL_ARGUMENT...: makes a request again and again until the file STOP exists. A BODY is posted,
# with the request's number for its %s. Prints each one's number, its exit status and its time in milliseconds.
stop=$1 body=$2 number=0
shift 2
while [ ! -e "$stop" ]; do
  number=$((number + 1))
  curl -fsk -o /dev/null --connect-timeout 0.5 -m 1 ${body:+--json "${body%%%s*}$number${body#*%s}"} "$@"
  echo "$number $? $(date +%s%3N)"
  sleep 0.1
done
