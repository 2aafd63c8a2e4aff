# shellcheck shell=sh
# Sourced by the other scripts: installs the Debian packages that they need.

# need FILE:PACKAGE...
# Installs each PACKAGE whose FILE, a program name or an absolute path, is missing. Where it
# cannot, it says what to install and fails.
need() {
    missing=
    for pair; do
        file=${pair%%:*}
        if ! [ -e "$file" ] && ! PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin \
            command -v "$file" > /dev/null; then
            missing="$missing ${pair#*:}"
        fi
    done
    [ -n "$missing" ] || return 0
    echo "installing:$missing" >&2
    # shellcheck disable=SC2086
    if command -v apt-get > /dev/null && apt_get update -qq &&
        apt_get install -qqy --no-install-recommends --no-remove $missing; then
        return 0
    fi
    echo "could not install these packages:$missing" >&2
    return 1
}

# It waits for another script's, which apt itself would not.
apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive flock /var/lib/apt apt-get "$@"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif [ -t 0 ]; then
        sudo "$@"
    else
        sudo -n "$@"
    fi
}
