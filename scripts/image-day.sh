# shellcheck shell=sh
# The ordinary user's part of scripts/test-image.
set -eu

fingerprint() {
    find ~/.local/state/stockade/images ~/repo /var/lib/dpkg/status /etc/passwd /usr/bin \
        -printf '%p %y %m %s %C@\n' | sort | cksum
}

stockade image import made/oci debian
stockade image import made/zstd zstd
stockade image import made/saved.tar saved
(cd ~/.local/state/stockade/images && for other in zstd saved; do
    diff -r --no-dereference debian/root "$other/root"
done)

# A package with another owner's file, which adds that user.
mkdir -p repo service/DEBIAN service/srv/data
printf 'Package: service\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' \
    > service/DEBIAN/control
printf '#!/bin/sh -e\nuseradd --system service\nchown -R service: /srv/data\n' > service/DEBIAN/postinst
chmod 755 service/DEBIAN/postinst
dpkg-deb --build service made/service.deb > /dev/null

cat > repo/Makefile << 'END'
test:
	test "$$PWD $$MADE_BY" = "/testbed umoci"
	test ! -e /etc/debian_version -a ! -e /srv/data/ran -a ! -e ran
	id service
	touch /srv/data/ran ran
END
cd repo
before=$(fingerprint)
trap 'stockade stop --all > /dev/null' EXIT
stockade start base --image debian --workspace-at /testbed --mount ../made:/made
if stockade run --quiet --box base -- make test 2> /dev/null; then exit 1; fi
stockade sh --quiet --box base 'apt-get install -qq /made/make_*.deb && dpkg -i /made/service.deb'
for fork in 1 2 3 4 5 6 7 8; do
    stockade fork base "fork$fork"
done
seq -f fork%g 8 | xargs -P 8 -I NAME stockade run --quiet --box NAME -- make --silent test
stockade stop --all > /dev/null
test "$(fingerprint)" = "$before"
echo "eight forks passed, and the host and the image are unchanged"
