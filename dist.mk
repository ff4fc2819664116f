# Packages; docs/cli.md says what is in them.

.PHONY: dist test-dist

dist:
	packaging/dist.sh dist

test-dist:
	CGO_ENABLED=0 go test -count=1 -tags dist ./packaging
