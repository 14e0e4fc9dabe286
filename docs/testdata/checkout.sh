#!/bin/bash
# checkout.sh PAGE types the commands that the page gives for the top of a clone.
# It needs a mount namespace of its own.
# shellcheck disable=SC2317 # the last line calls the functions by name
# shellcheck source=docs/testdata/typing.sh
. "$DOCS/testdata/typing.sh"

# What the commands write goes to a layer over the repository. A copy would miss Go's build cache.
scratch=$PWD top=${DOCS%/*}
mkdir layer
mount -t tmpfs tmpfs layer
mkdir layer/{upper,work}
mount -t overlay overlay -o "lowerdir=$top,upperdir=layer/upper,workdir=layer/work" "$top"
cd "$top"
rm -rf out examples/out
unset "${!SLURM_@}" PREFIX DESTDIR MAKEFLAGS
export PGO=off GOFLAGS="${GOFLAGS:-} -count=1"

# says PATTERN... passes standard input on, and wants a line for each pattern in it.
says() {
	local said pattern
	said=$(cat)
	echo "$said"
	for pattern; do grep -qE -e "$pattern" <<<"$said" || { echo "no line has $pattern" && false; }; done
}

page_flow() {
	typed 'go build'
	LC_ALL=C.UTF-8 grep -ohE '\w+' examples/data/*.txt | sort | uniq -c | awk '{ print $2 "\t" $1 }' >"$scratch/want"
	(mv wordcount "$scratch" && cd "$scratch" && typed 'mpirun') | sort | diff "$scratch/want" -
	typed 'go doc' | says '^func ReduceByKey'

	installed_examples
}

# Every Go example builds where it is installed, and finds its own data from another folder.
installed_examples() {
	local main program job
	make install PREFIX="$scratch/prefix"
	cd "$scratch"
	mount -t tmpfs tmpfs "$top" # so that nothing can lean on the clone
	mv prefix/share/watershed/examples moved # away from the source, as in the cookbook
	# There our own packages miss the build cache. This makes them quick to compile.
	GOFLAGS+=" '-gcflags=github.com/watershed-hpc/...=-N -l -dwarf=false'"
	for main in moved/*/main.go moved/flow/*/main.go; do
		program=${main%/*} job=()
		[[ ! -e $program/job.toml ]] || job=("$program/job.toml")
		go build -C "$program" -o "$scratch/program"
		./program "${job[@]}" --set output=- | sort >"$program/made"
		test -s "$program/made"
	done
	diff want moved/flow/wordcount/made
	diff moved/{,flow/}components/made
}

page_loops() {
	cd examples
	typed 'go run'
	cut -f1 out/pagerank/part-* | sort | diff <(tr '\t' '\n' <pagerank/links.tsv | sort -u) -
	awk '{ sum += $2 } END { printf "%.4f\n", sum }' out/pagerank/part-* | says '^1.0000$'
}

page_go-filters() {
	typed 'go doc -all' | says '^type Spec struct'
	typed 'go doc github' | says 'func Load' '^func Run'
}

page_architecture() {
	local file recorded=(docs/reference.md cmd/watershed/testdata/api.txt docs/python-reference.md)
	for file in "${recorded[@]}"; do echo stale >>"$file"; done
	typed 'go test ./jobs/internal/cli'
	typed 'go test ./cmd'
	typed 'go test ./docs'
	for file in "${recorded[@]}"; do [[ -s $file && $(tail -n 1 "$file") != stale ]]; done

	GOFLAGS+=' -benchtime=1x -skip=Collectives|Idle|Start' typed 'go test -run' | says '^Benchmark.* ns/op' '^ok.*/'{mpi,shm,tcp,codec}
	KILLS=4 FAULTS=4 STREAM_KILLS=1 CORPUS_KILLS=2 SEED=1 typed 'make soak' | says '^--- PASS: Test'{KillsNeverChangeThe{Result,Corpus},Edits,AKilled}
}

page_resuming() {
	typed '.ci/with-mpi' 70s 8s | says '^--- PASS: .*ThreeQuarters'
}

# The benchmarks get a thousandth of their data, and leave out the workloads whose peers take minutes to install.
page_performance() {
	local small="-data $scratch/data -scale 0.001 -runs 1" line names name known
	typed '.ci/with-mpi go test ./jobs -v' | says '^--- PASS: TestCostsGrow' 'on 1024$'
	typed '.ci/with-mpi go test ./jobs/internal' | says '^--- PASS: .*Grow' '10000 workers'

	BENCH="$small plan" typed 'make bench' | says '^\| .watershed plan --ranks 10000. \| [0-9]'
	PATH=$top/bin:$PATH typed 'watershed plan examples' | says '10,?000 ranks'
	bin/watershed examples/wordcount/job.toml --profile "$scratch/profiles"
	eval "$(shown 'go tool pprof') -top $(printf %q "$(find "$scratch/profiles" -name '*cpu*' | head -n 1)")" | says '^Type: cpu'
	typed "make bench BENCH='-no-slow" "='" "='$small " | says '^\| sort, ' 'scikit-learn.*× as fast'
	mkdir "$scratch/old" && cp -r bin "$scratch/old"
	typed "make bench BENCH='-baseline" "='" "='$small " ../old "$scratch/old" | says '^\| words: .*the baseline: [0-9]'
	typed "make bench BENCH='-write" .md ".md plan" "='" "='$small "
	says 'at scale 0.001' <docs/performance.md >/dev/null
	known=$(typed 'make bench BENCH=-help' 2>&1 | says '-scale' | grep '^  words ' | tr ' ' '\n')

	line=$(shown 'make bench PGO=off' "='" "='$small ")
	read -ra names <<<"${line#*.pgo }"
	for name in "${names[@]%\'}"; do grep -qx -e "${name//\*/.*}" <<<"$known"; done
	rm cmd/watershed/build.pgo
	eval "${line%%.pgo *}.pgo sort'"
	go tool preprofile -i cmd/watershed/build.pgo | says '^GO PREPROFILE'
}

"page_$page"
