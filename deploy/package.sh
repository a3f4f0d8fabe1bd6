#!/bin/bash
# Builds the packages, and SHA256SUMS, into dist/. The amd64 ones carry the engine.
#
#   [VERSION=1.2.3] [ARCHES="amd64 arm64"] [FORMATS="deb rpm tar"] [DIST=dist] deploy/package.sh
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 GOFLAGS=-trimpath
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
source=$PWD
dist=$(realpath -m "${DIST:-dist}")
mkdir -p "$dist"
work=$(mktemp -d "$dist/.work.XXXXXX")
trap 'rm -rf "$work"' EXIT

build() { go build -ldflags "-s -w -X github.com/tooltrail/tooltrail/internal/version.tag=$VERSION" "$@"; }

# The tool is tooltrail for this machine, with the command that writes the manual.
VERSION=${VERSION:-$(git describe --tags --match 'v*' --dirty 2>/dev/null || true)}
tool=$work/tooltrail
build -tags man -o "$tool" ./cmd/tooltrail
VERSION=$("$tool" version --short)
export VERSION=${VERSION#v}

# stage fills a prefix with all that is installed under it.
stage() {
	local usr=$1 share=$1/share doc=$1/share/doc/tooltrail
	GOOS=linux GOARCH=$ARCH build -o "$usr/bin/" ./cmd/...
	install -D -m644 -t "$usr/lib/systemd/system" deploy/systemd/tooltrail*
	install -D -m644 deploy/systemd/sysusers.conf "$usr/lib/sysusers.d/tooltrail.conf"
	install -D -m644 deploy/systemd/tmpfiles.conf "$usr/lib/tmpfiles.d/tooltrail.conf"
	install -D -m755 -t "$usr/lib/tooltrail" deploy/scripts/import-all

	mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,tooltrail} "$doc"
	"$tool" man "$share/man/man1"
	gzip -9n "$share"/man/man1/*.1
	"$tool" completion bash >"$share/bash-completion/completions/tooltrail"
	"$tool" completion zsh >"$share/zsh/site-functions/_tooltrail"
	"$tool" completion fish >"$share/fish/vendor_completions.d/tooltrail.fish"
	cp -r deploy/plugin deploy/.claude-plugin "$share/tooltrail"
	cp -r LICENSE ./*.md docs "$doc"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u | while read -r module dir; do
		printf '\n==== %s ====\n\n' "$module"
		find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -print0 | sort -z | xargs -0r cat
	done >"$doc/THIRD-PARTY-LICENSES"

	if [ "$ARCH" = amd64 ]; then
		# Copying it this way checks its digest.
		"$tool" engine install --from "$("$tool" engine install)" --to "$usr/lib/tooltrail/libchdb.so" >/dev/null
		cp deploy/ENGINE-NOTICE "$doc"
	fi
}

for ARCH in ${ARCHES:-amd64 arm64}; do
	export ARCH
	root=$work/$ARCH name=tooltrail-$VERSION-linux-$ARCH
	echo "building $name" >&2
	stage "$root/usr"
	ln -s "$source/deploy" "$root/deploy"
	for format in ${FORMATS:-deb rpm tar}; do
		if [ "$format" != tar ]; then
			(cd "$root" && go run "$nfpm" package --config deploy/nfpm.yaml --packager "$format" --target "$dist")
			continue
		fi
		# The tarball runs from anywhere. Its units are for /usr/local.
		cp -al "$root/usr" "$root/$name"
		sed -i -E 's,/usr/(bin|lib)/tooltrail,/usr/local/\1/tooltrail,' "$root/$name"/lib/systemd/system/*
		tar -C "$root" --sort=name --owner=0 --group=0 --numeric-owner -czf "$dist/$name.tar.gz" "$name"
	done
	rm -rf "$root"
done
cd "$dist"
sha256sum tooltrail[-_]* | tee SHA256SUMS
