#!/bin/sh
# dist.sh DIR: write a tarball and a .deb for each architecture, and their
# checksums, to DIR. Needs Go, GNU tar and dpkg-deb. VERSION and MAINTAINER
# override the defaults. The same commit and Go release give the same bytes.
set -eu

mkdir -p "${1:?usage: dist.sh DIR}"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
for tool in go tar gzip dpkg-deb sha256sum; do
	command -v "$tool" >/dev/null || { echo "dist.sh: $tool is missing; install it" >&2; exit 1; }
done

SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
if [ -z "${VERSION:-}" ]; then
	# v1.2.0-3-gabc becomes 1.2.0+3.gabc, which dpkg sorts after 1.2.0.
	VERSION=$(git describe --tags --match 'v[0-9]*' 2>/dev/null | sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/')
	: "${VERSION:=0.0.0+$(date -u -d "@$SOURCE_DATE_EPOCH" +%Y%m%d%H%M%S)}"
fi
case $VERSION in
[!0-9]* | *[!0-9A-Za-z.+~-]*)
	echo "dist.sh: VERSION '$VERSION' is no version; write one such as 1.2.0" >&2
	exit 1
	;;
esac
export SOURCE_DATE_EPOCH CGO_ENABLED=0 LC_ALL=C
umask 022

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Not -s: internal/startsig needs the symbol table.
ldflags="-w -X main.version=$VERSION -X main.releaseDate=$(date -u -d "@$SOURCE_DATE_EPOCH" +%F)"
build() { go build -trimpath -buildvcs=false -ldflags "$ldflags" -o "$1" ./cmd/memcap; }

# The binary is static, so it carries its dependencies' code and their terms.
licenses() {
	{
		echo "Go $(go env GOROOT)"
		GOOS=linux go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/memcap | sort -u
	} | while read -r module dir; do
		for file in "$dir"/LICENSE* "$dir"/NOTICE*; do
			[ -f "$file" ] || continue
			printf '==== %s: %s\n\n' "$module" "${file##*/}"
			cat "$file"
			echo
		done
	done
}

# share/ is the same in every package, and laid out as under /usr.
share=$work/share
mkdir -p "$share/man/man1" "$share/bash-completion/completions" "$share/zsh/site-functions" \
	"$share/fish/vendor_completions.d" "$share/doc/memcap"
build "$work/memcap"
"$work/memcap" help --man >"$share/man/man1/memcap.1"
"$work/memcap" completion bash >"$share/bash-completion/completions/memcap"
"$work/memcap" completion zsh >"$share/zsh/site-functions/_memcap"
"$work/memcap" completion fish >"$share/fish/vendor_completions.d/memcap.fish"
for doc in README.md LICENSE docs contrib; do
	[ ! -e "$doc" ] || tar -c --exclude='.*' --exclude=__pycache__ "$doc" | tar -x --no-same-permissions -C "$share/doc/memcap"
done
licenses >"$share/doc/memcap/THIRD-PARTY-LICENSES"

mkdir "$work/out"
for arch in amd64 arm64; do
	name=memcap_${VERSION}_linux_$arch
	mkdir -p "$work/$name/bin"
	(export GOOS=linux GOARCH=$arch && build "$work/$name/bin/memcap")
	cp -R "$share" "$work/$name/"
	tar -cf "$work/out/$name.tar" -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" "$name"
	gzip -9n "$work/out/$name.tar"

	deb=$work/deb-$arch
	mkdir -p "$deb/DEBIAN"
	mv "$work/$name" "$deb/usr"
	mv "$deb/usr/share/zsh/site-functions" "$deb/usr/share/zsh/vendor-completions"
	gzip -9n "$deb/usr/share/man/man1/memcap.1"
	(cd "$deb" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)
	cat >"$deb/DEBIAN/control" <<-CONTROL
		Package: memcap
		Version: $(echo "$VERSION" | tr - '~')
		Architecture: $arch
		Maintainer: ${MAINTAINER:-The memcap project}
		Installed-Size: $(du -sk --apparent-size "$deb/usr" | cut -f1)
		Section: admin
		Priority: optional
		Description: run a command under a memory ceiling
		 memcap caps the memory of a command's whole process tree with a cgroup, a
		 systemd scope or an unprivileged fallback, and gives one verdict on how the
		 command ended.
	CONTROL
	dpkg-deb -Zgzip --root-owner-group --build "$deb" "$work/out/memcap_${VERSION}_$arch.deb" >/dev/null
done

(cd "$work/out" && sha256sum memcap_* >SHA256SUMS)
mv "$work/out"/* "$out/"
cat "$out/SHA256SUMS"
