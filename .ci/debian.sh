# Sourced by the unpack scripts, which take packages from suites that this machine need not use.
# APT's own configuration and lists are left alone.
deps="$(mkdir -p "$(dirname "$0")/../.deps" && cd "$(dirname "$0")/../.deps" && pwd -P)"

# Enter a scratch folder, in which `private_apt` sees only these suites and takes nothing to be installed.
use_suites() {
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    mkdir -p lists/partial archives/partial parts
    touch status
    local codename mirror suite
    codename=$(. /etc/os-release && echo "$VERSION_CODENAME")
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $codename" 'Origin: Debian' | sort -u | sed -n 1p)
    for suite in "$@"; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
        [[ $suite != *-backports ]] ||
            echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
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
