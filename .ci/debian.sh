# Sourced by the scripts that take packages from suites which this machine need not use.
deps="$(dirname "${BASH_SOURCE[0]}")/../.deps"
deps="$(mkdir -p "$deps" && cd "$deps" && pwd -P)"
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
codename=$(. /etc/os-release && echo "$VERSION_CODENAME")

# `source_line deb SUITE`, at this machine's own mirror.
source_line() {
    local mirror
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $codename" 'Origin: Debian' | sort -u | sed -n 1p)
    echo "$1 [signed-by=$keyring${more_options:-}] $mirror $2 main"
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

# `write_python_starter FOLDER ROOT`: FOLDER/python starts this machine's Python with the C library in FOLDER,
# once that has been moved to ROOT.
write_python_starter() {
    local root=$2 libraries
    libraries="usr/lib/$(gcc -print-multiarch)"
    # Static, since LD_PRELOAD holds a shim that this machine's loader cannot load.
    gcc -static -x c -o "$1/python" - <<END
#include <string.h>
#include <unistd.h>
int main(int count, char **given) {
    char *words[count + 4];
    words[0] = "$root/$libraries/$(basename "$1"/"$libraries"/ld-linux*)";
    words[1] = "--library-path";
    words[2] = "$root/$libraries";
    words[3] = "$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')";
    memcpy(words + 4, given + 1, count * sizeof *given);
    return execv(words[0], words);
}
END
}
