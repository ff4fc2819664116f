# memcap_read sets memcap_words to the NUL-ended words of its input. mapfile -d
# would need bash 4.4. In a UTF-8 locale, read can take a NUL as part of a
# broken character.
memcap_read() {
	local LC_ALL=C word
	memcap_words=()
	while IFS='' read -r -d '' word; do memcap_words+=("$word"); done
}
