#!/bin/bash
# pages.sh PAGE runs the jobs and commands of that page in the working directory.
# shellcheck disable=SC2317 # the last line calls the functions by name
# shellcheck source=docs/testdata/typing.sh
. "$DOCS/testdata/typing.sh"

# block PAGE-N [LINE...] prints the Nth TOML block of a page, after the lines that complete it.
block() { printf '%s\n' "${@:2}" | cat - "$BLOCKS/$1"; }

# between FROM TO [KEYS] prints streams that read "in" into a block, and write "out.tsv" from it.
between() { printf '[streams.in]\nread = "in"\nto = "%s"\n%s\n[streams.out]\nfrom = "%s"\nwrite = "out.tsv"\n' "$1" "${3:-}" "$2"; }

# lines LINE... prints them, with a tab for each |.
lines() { printf '%s\n' "$@" | tr '|' '\t'; }

# gives LINE... compares standard input with those lines, in any order.
gives() { sort | diff <(lines "$@" | sort) -; }

rows() { echo "streams.rows = { read = '$1', write = 'rows.csv' }" | cat <(echo 'edition = 2') - >rows.toml && watershed rows.toml --quiet && cat rows.csv; }
await() { until "$@" &>/dev/null; do sleep 0.05; done; }

word_count() {
	block job-file-1 >job.toml
	echo 'rain on rain' >a.txt
}
counted() { cat counts/part-* | gives 'rain|2' 'on|1'; }

page_job-file() {
	block job-file-1 >job.toml
	echo 'rain on rain' >a.txt
	eval "watershed job.toml $(shown '--set filters') $(shown '--set streams') $(shown "--set 'streams")"
	counted
	gives 'rain|1' 'on|1' 'rain|1' <pairs.tsv
}

page_command-line() {
	word_count
	typed 'watershed try'
	typed 'watershed job.toml'
	counted
	typed 'watershed help' COMMAND plan | grep -e --ranks
}

page_watching() {
	word_count
	typed 'watershed plan job.toml --format svg'
	typed 'watershed plan job.toml --ranks'
	typed 'mpirun'
	grep -q '</svg>' job.svg
	grep -q digraph ranks.dot
	grep -q '</html>' run.html
}

page_resuming() {
	word_count
	typed 'mpirun -np 4'
	typed 'mpirun -np 2' 2>&1 | grep 'nothing to do'
	counted
	rm -r counts
	typed 'watershed plan' | grep '^2 .* filter "add"'
	typed 'watershed job.toml'
	echo hill >b.txt
	typed 'watershed job.toml' 2>&1 | grep 'updating from work'
	cat counts/part-* | gives 'rain|2' 'on|1' 'hill|1'
}

page_transports() {
	{ block transports-1 'filters.split.use = "words"' 'filters.add.use = "sum"' && between split add; } >job.toml
	echo 'rain on rain' >in
	typed '(umask'
	mpirun -np 2 watershed job.toml
	gives 'rain|2' 'on|1' <out.tsv
}

page_files() {
	block files-1 >job.toml
	mkdir -p readings/2023/a readings/2024
	lines month,mm 2023-12,1 | gzip >readings/2023/a/x.csv.gz
	lines month,mm 2024-01,2 | gzip >readings/2024/x.csv.gz
	watershed job.toml
	cat out/month=2024-01/part-*.csv | gives month,mm 2024-01,2
}

page_formats() {
	block formats-1 >job.toml
	mkdir sales
	lines day,city,amount 1,Oslo,5 2,Bergen,7 3 | gzip >sales/a.csv.gz
	watershed job.toml
	rows sales.parquet | gives city,amount Oslo,5 Bergen,7
}

page_tables() {
	mkdir readings
	lines station,day,temp a,2024-01-01,1 a,2024-01-02,2 a,2024-01-03,7 a,2024-01-04,-99 >readings/a.csv
	block tables-1 >job.toml
	watershed job.toml
	rows stats.parquet | gives station,month,n,p50,range a,2024-01,3,2.0,6

	cp readings/a.csv in
	{ block tables-2 'edition = 2' && between hottest hottest 'format = "csv"'; } >job.toml
	watershed job.toml
	cut -f3 out.tsv | gives 7 2 1

	watershed rows.toml --set streams.rows.read=readings/a.csv --set streams.rows.write=readings/a.parquet
	lines station,basin a,north >stations.csv
	block tables-3 'edition = 2' 'streams.out = { from = "match", write = "-" }' >job.toml
	watershed job.toml | cut -f3- | gives '1|north' '2|north' '7|north' '-99|north'
}

page_filters() {
	echo 'Rain on rain' >in
	{ block filters-1 && between split commonest; } >job.toml
	watershed job.toml
	gives 'rain|2' 'on|1' <out.tsv

	lines '2026-03-09|Oslo|10.5|paid' '2026-03-09|Oslo|10.5|due' >in
	{ block filters-2 && between sales sales; } >job.toml
	watershed job.toml --overwrite
	gives '2026-03|oslo|12.6' <out.tsv

	ln -s "$DOCS/../examples" .
	mkdir test
	lines 0,0,near 0,1,near 9,9,far >train.csv
	lines 1,1 >test/a.csv
	typed 'watershed examples/knn'
	grep -r near out
}

page_expressions() {
	local row='{"id": 1, "shipped": "1998-11-01", "mode": "AIR", "price": 10, "discount": 0.5, "address": {"city": "Oslo"}, "weight (kg)": 3}'
	printf '%s\n' "$row" "${row/AIR/SEA}" "${row/-11-/-01-}" >in
	{ block expressions-1 'edition = 2' && between late late $'format = "jsonl"\ntypes = { shipped = "date" }'; } >job.toml
	watershed job.toml
	gives '1|5.0|oslo|3' <out.tsv
}

page_scripts() {
	echo 'import sys; print(sys.stdin.read().upper(), end="")' >mapper.py
	echo 'import sys; [print(line.count("A")) for line in sys.stdin]' >score.py
	lines 'a|banana' >in
	{ block scripts-1 'params.field = 2' && between split score; } >job.toml
	watershed job.toml --set filters.score.from=split
	gives 3 <out.tsv

	block scripts-2 'streams.out = { from = "checksum", write = "-" }' >job.toml
	watershed job.toml --set streams.images.read="$PWD/in" | gives "$(sha256sum "$PWD/in")"
}

page_failures() {
	echo 'import sys; print(8 // int(sys.argv[1]))' >simulate.py
	lines 2 0 >in
	{ block failures-1 && between simulate simulate.out; } >job.toml
	watershed job.toml
	gives 4 <out.tsv
	cut -f2 failed.tsv | gives 0
}

page_resources() {
	echo 'import os, sys; sys.stdin.read(); print(os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"])' >embed.py
	lines rain >in
	{ block resources-1 && between embed embed; } >job.toml
	typed 'watershed plan' | grep GPU
	env -u OMP_NUM_THREADS CUDA_VISIBLE_DEVICES=0,1 watershed job.toml --threads 8
	gives '0 4' '1 4' <out.tsv
}

page_python() {
	echo 'def long_enough(line): return len(line) > 2' >clean.py
	lines rain on >in
	{ block python-1 && between long long.out; } >job.toml
	watershed job.toml
	gives rain <out.tsv

	cat >job.py <<-END
		from functools import partial
		import watershed_hpc as ws
		class Scorer:
		    def __init__(self, model): self.model = model
		    def __call__(self, doc): return {"id": doc["id"], "score": self.model / doc["n"]}
		def job():
		    docs, model = ws.from_items([{"id": "a", "n": 2}, {"id": "b", "n": 0}]), 3
		    $(shown 'scored =')
		    $(shown 'scored.write')
		    $(shown 'scored.failed')
	END
	export CUDA_VISIBLE_DEVICES=0
	typed 'watershed plan' | grep 'max_failures = 100'
	typed 'watershed job.py'
	rows 'scores/*.parquet' | gives id,score a,1.5
	grep ZeroDivisionError failed.jsonl
}

day=2024-03-01T

page_windows() {
	mkdir logs
	lines "ana|${day}"{10:00,10:20,10:22,12:00}:00Z | tee in >logs/app.log
	block windows-1 'streams.out = { from = "minutes", write = "-" }' >job.toml
	watershed job.toml | cut -f3,4 | gives "$day"{10:01,10:21,10:23,12:01}':00Z|1'

	{ block windows-2 && between visits visits; } >job.toml
	watershed job.toml
	sed -n 's/^    ana/ana/p' "$DOCS/windows.md" | sed 's/⇥/\t/g' | diff - <(sort out.tsv)

	lines "ana|boots|${day}10:00:00Z" >orders.tsv
	lines "ana|${day}09:56:00Z|shoes" "ana|${day}09:54:00Z|hats" >clicks.tsv
	block windows-3 'streams.out = { from = "match", write = "-" }' >job.toml
	watershed job.toml | cut -f2,5 | gives 'boots|shoes'
}

page_continuous() {
	mkdir logs
	lines "ana|${day}"{10:00,10:05}:00Z >logs/app.log
	block continuous-1 >job.toml
	eval "exec $(shown 'mpirun')" &
	await grep -r ana out/minutes --include 'part-*'
	kill -USR1 $!
	wait $! || (($? == 75))
	cat out/minutes/part-* | gives "ana|${day}10:00:00Z|${day}10:01:00Z|1"
}

page_attaching() {
	local first
	touch in
	{
		block attaching-2 'filters.parse.use = "grep"' 'filters.parse.pattern = "."'
		between parse parse 'follow = true'
	} >first.toml
	block attaching-1 >errors.toml
	block attaching-3 >more.toml
	eval "exec $(shown 'mpirun -np 4')" &
	first=$!
	await test -e first.door
	eval "exec $(shown 'mpirun -np 2')" >errors 2>said &
	await grep 'is attached' said
	lines 'ERROR|one' 'INFO|two' >>in
	lines 'fed|three' >more.tsv
	watershed more.toml
	kill -USR1 "$first"
	wait "$first"
	wait $!
	gives 'ERROR|one' <errors
	cat out/extra/part-* | gives 'fed|three'
}

"page_$page"
