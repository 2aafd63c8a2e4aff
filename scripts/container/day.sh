# shellcheck shell=sh
# What scripts/test-container does inside. The container's loopback stands for the host's.
set -eu

fail() {
    echo "failed: $1" >&2
    exit 1
}

mkdir -p ~/.config/stockade
echo 'waive = ["user", "resources"]' > ~/.config/stockade/config.toml
cp -r /opt/work/project ~/project
cd ~/project
git init --quiet
stockade explain | grep -q '^linux_landlock' || fail 'the container has another backend'

for port in 8001 8002; do
    python3 -m http.server --bind 127.0.0.1 --directory /opt/wheels $port 2> /dev/null &
done
until python3 -c 'import socket; [socket.create_connection(("127.0.0.1", it)) for it in (8001, 8002)]' 2> /dev/null; do
    sleep 0.1
done
install_from() {
    stockade run --draft day --resolve registry.test=127.0.0.1 --net registry.test:8001 -- \
        .venv/bin/pip install --quiet --retries 0 --no-index --trusted-host registry.test \
        --find-links "http://registry.test:$1/" pytest --editable .
}

echo '-- installing, with only one registry granted'
stockade run --draft day -- python3 -m venv .venv
! install_from 8002 2> ~/said || fail 'another registry was reached'
grep -q -e '--net registry.test:8002' ~/said || fail "the denial names no destination: $(cat ~/said)"
install_from 8001

echo '-- testing against Redis, beside one of the host on the same port'
redis-server --port 6390 --save '' --requirepass made-up > /dev/null &
stockade run --draft day -- .venv/bin/pytest --quiet
kill $!

echo '-- applying, and using the environment on the host'
stockade apply day --include-ignored --include-sensitive
.venv/bin/python -c 'import counter; assert counter.__file__ == "/home/user/project/src/counter.py"'

echo '-- breaking the source under the editable install'
! stockade sh 'sed -i s/INCR/DECR/ src/counter.py; .venv/bin/pytest --quiet' > ~/said ||
    fail 'the tests passed on the real tree'
grep -q '1 failed' ~/said || fail "the tests did not run: $(cat ~/said)"
grep -q INCR src/counter.py || fail 'the real tree changed'
stockade apply
grep -q DECR src/counter.py || fail 'the edit was not applied'
echo passed
