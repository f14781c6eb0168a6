#!/bin/bash
# Asks whether a submission is valid, and prints the reply. Usage: validate_submission.sh FILE
exec python3 -I -S - "$@" <<'PYTHON'
import http.client, itertools, os, sys, urllib.parse

if len(sys.argv) != 2 or not os.path.isfile(sys.argv[1]):
    sys.exit("Usage: validate_submission.sh FILE, where FILE is a submission that exists.")
url = urllib.parse.urlsplit(os.environ.get("VALIDATION_URL", "http://localhost:5000/validate"))
boundary = os.urandom(16).hex()
head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="submission.csv"\r\n\r\n'
tail = f"\r\n--{boundary}--\r\n"
try:
    with open(sys.argv[1], "rb") as file:
        body = itertools.chain([head.encode()], iter(lambda: file.read(1 << 20), b""), [tail.encode()])
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("POST", url.path, body, {"Content-Type": f"multipart/form-data; boundary={boundary}"})
    reply = connection.getresponse()
    print(reply.read().decode())
except (OSError, http.client.HTTPException) as error:
    sys.exit(f"The submission was not checked: {error}")
sys.exit(reply.status != 200)
PYTHON
