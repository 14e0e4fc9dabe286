# shellcheck shell=bash
# Sourced by the scripts that type the commands of the page in their first argument.
set -Eeuo pipefail
page=$1
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 LC_ALL=C
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
trap 'echo "${0##*/}:$LINENO: $BASH_COMMAND failed" >&2' ERR
trap 'jobs -p | xargs -r kill' EXIT

# shown 'START' [FROM TO]... prints the page's command that starts so, and typed runs it.
shown() { "$DOCS/testdata/shown.sh" "$page.md" "$@"; }
typed() {
	local line
	line=$(shown "$@")
	echo "after $SECONDS s: $line" >&2
	eval "$line"
}
