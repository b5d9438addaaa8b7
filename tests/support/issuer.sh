# shellcheck shell=sh
# issuer.sh URL: writes into this folder what an OpenID Connect provider serves, and prints a token of its for `ada`.
set -eu
encoded() { openssl base64 -A | tr '+/' '-_' | tr -d =; }

openssl genrsa -out issuer.key 2048
# In the public key's DER, the 256 bytes of the modulus follow 33 of headers.
modulus=$(openssl rsa -in issuer.key -pubout -outform DER | tail -c +34 | head -c 256 | encoded)
mkdir .well-known
printf '{"issuer": "%s", "jwks_uri": "%s/keys"}' "$1" "$1" >.well-known/openid-configuration
printf '{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": "%s"}]}' "$modulus" >keys

claims=$(printf '{"iss": "%s", "aud": "lab", "sub": "ada", "exp": %s}' "$1" $(($(date +%s) + 3600)) | encoded)
signed=$(printf '{"alg": "RS256"}' | encoded).$claims
printf '%s.%s' "$signed" "$(printf %s "$signed" | openssl dgst -sha256 -sign issuer.key | encoded)"
