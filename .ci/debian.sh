# Sourced by the scripts that take packages from suites which this machine need not use.
deps="$(dirname "${BASH_SOURCE[0]}")/../.deps"
deps="$(mkdir -p "$deps" && cd "$deps" && pwd -P)"
codename=$(. /etc/os-release && echo "$VERSION_CODENAME")

# `source_line deb SUITE`, at this machine's own mirror.
source_line() {
    local mirror
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $codename" 'Origin: Debian' | sort -u | sed -n 1p)
    echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main"
}

# Enter a scratch folder, in which `private_apt` sees only these suites and takes nothing to be installed.
# APT's own configuration and lists are left alone.
use_suites() {
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    mkdir -p lists/partial archives/partial parts
    touch status
    local suite
    for suite in "$@"; do
        source_line deb "$suite"
        [[ $suite != *-backports ]] || source_line deb-src "$suite"
    done >sources.list
    private_apt update
}

private_apt() {
    apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/parts" \
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work" \
        -o "APT::Sandbox::User=$(id -un)" "$@"
}

# Unpack the downloaded packages into one folder.
unpack_into() {
    find . -name '*.deb' -exec dpkg -x {} "$1" \;
}
