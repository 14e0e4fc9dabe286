#!/bin/bash
# shown.sh PAGE START [FROM TO]... prints the one command of a page that starts so, with each FROM changed to TO.
# shown.sh PAGE lists what may be one: each indented line after "line ", and each span of code after "span ".
set -euo pipefail

list() {
	awk '/^```/ { fenced = !fenced; next }
	fenced { next }
	!sub(/^    /, "") {
		output = 0
		for (n = split($0, parts, "`"); --n > 1; n--) print "span " parts[n]
		next
	}
	!output {
		output = sub(/^\$ /, "") # the rest of such a block is what the command prints
		sub(/^ +/, ""); sub(/(  | #).*/, ""); print "line " $0
	}' "$(dirname "$0")/../$1" | sort -u
}

(($# > 1)) || { list "$1"; exit; }
all=$(list "$1") page=$1 start=$2
for kind in line span; do
	found=$(grep -xF -e "$kind $start" <<<"$all" || START="$kind $start" awk 'index($0, ENVIRON["START"]) == 1' <<<"$all")
	[[ -z $found ]] || break
done
[[ $found && $found != *$'\n'* ]] || { echo "$page must have one command that starts with \"$start\", and has: ${found:-none}" >&2; exit 1; }
found=${found#* }
while shift 2 && (($#)); do
	[[ $found == *"$1"* ]] || { echo "$page no longer has \"$1\" in: $found" >&2; exit 1; }
	found=${found/"$1"/"$2"}
done
printf '%s\n' "$found"
