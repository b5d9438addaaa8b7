# shellcheck shell=sh
# gap.sh URL COMMAND...: asks for URL again and again while COMMAND runs, and until it has answered 20
# times since. Prints the longest time without an answer, in milliseconds.
set -eu
url=$1
shift
now() { date +%s%3N; }
curl -fsk -o /dev/null -m 5 "$url"
last=$(now) longest=0 answers=0
"$@" >&2 &
while [ $answers -lt 20 ]; do
  if curl -fsk -o /dev/null --connect-timeout 0.2 -m 1 "$url"; then
    [ $(($(now) - last)) -le $longest ] || longest=$(($(now) - last))
    last=$(now)
    kill -0 $! 2>/dev/null || answers=$((answers + 1))
  fi
  [ $(($(now) - last)) -lt 120000 ]
  sleep 0.03
done
wait $!
echo $longest
