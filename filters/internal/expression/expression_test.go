package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/column"
)

func schemaOf(t testing.TB, fields string) column.Schema {
	t.Helper()
	all, err := column.ParseType("struct(" + fields + ")")
	if err != nil {
		t.Fatal(err)
	}
	return column.Schema{Columns: all.Fields}
}

// values computes an expression for some lines. A bad record gives its message.
func values(s column.Schema, e *Expr, lines ...string) []string {
	var b streams.Batch
	b.SetText([]byte(strings.Join(lines, "\n")+"\n"), streams.Origin{})
	return valuesOf(s, e, &b)
}

func valuesOf(s column.Schema, e *Expr, b *streams.Batch) []string {
	results, row := make([]string, b.Len()), 0
	_, vectors, _ := NewEvaluator(s, e).Eval(b, func(i int, cause error) error {
		results[i] = "bad: " + cause.Error()
		return nil
	})
	for i := range results {
		if results[i] == "" {
			if results[i] = string(vectors[0].Print(nil, row)); vectors[0].IsNull(row) {
				results[i] = "null"
			}
			row++
		}
	}
	return results
}

func TestAggregateCallsAreTakenApart(t *testing.T) {
	var calls []string
	o := Over{Input: schemaOf(t, "g int, a int, b float"), Functions: []string{"count", "max", "sum", "quantile"}, Results: schemaOf(t, "g int")}
	o.Call = func(name string, args []*Expr) (column.Type, error) {
		for _, arg := range args {
			if x, ok := arg.Number(); ok {
				name += fmt.Sprint(" ", x)
			} else {
				name += fmt.Sprint(" ", arg.Uses, arg.Type)
			}
		}
		calls = append(calls, name)
		return intType, nil
	}
	var items []Item
	for _, source := range []string{"count()", "r = max(a) - sum(a * 1.5) / count() + g", "quantile(b, 0.9)", "m=max(col('a'))"} {
		item, err := o.ParseItem(source)
		if err != nil {
			t.Fatal(err)
		}
		items = append(items, item)
	}
	var got []string
	for _, item := range items {
		got = append(got, item.Name+":"+values(o.Results, item.Expr, "100\t2\t7\t3\t9")[0])
	}
	if got := fmt.Sprint(calls, got); got != "[count max [a] int sum [a] decimal(21, 1) quantile [b] float 0.9] [count():2 r:105.5 quantile(b, 0.9):9 m:7]" {
		t.Error(got)
	}
	for source, want := range map[string]string{"a + 1": "neither in by", "sum(max(a))": "inside another", "cout()": `"count"`, "sum(aa)": `"a"`} {
		if _, err := o.ParseItem(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", source, err)
		}
	}
}

const (
	sampleColumns = `n int, big int, x float, r float32, p decimal(12, 2), w decimal(38, 0), s text, raw bytes, none int, day date, ` +
		`at timestamp(ms, Europe/Oslo), far timestamp(ns), clock time, l list(float), o struct(a int, "b c" list(struct(d date)), e bytes), ` +
		`m map(int, text), j json, "odd name" int, Sepal.Length float`
	sampleLine = "7\t9223372036854775807\t1.005\t0.1\t-2.50\t99999999999999999999999999999999999999\tZürich\t\xc3\xbc\xff\t\t2024-01-31\t" +
		"2024-06-30T23:30:00.5Z\t9999-12-31 00:00:00.000000001\t13:14:15\t[1.5, null,NaN]\t" + `{"b c":[{"d":"2000-01-02"}],"a":9007199254740993,"e":"aGk="}` + "\t" +
		`{"1":"a,]\\"\\u00e9\\ud83d\\ude00"}` + "\t" + `{"k":[1,{"z":"007"}],"t":true,"id":1234567890123456789}` + "\t3\t5.5"
)

// sampleResults has the type and the value of some expressions, or the start of what is wrong.
var sampleResults = map[string]string{
	`n / 2`: "float 3.5", `n * 0.10`: "decimal(21, 2) 0.70", `0.1 + 0.2 == 0.3`: "bool true", `p * p - 1`: "decimal(25, 4) 5.2500", `0.3 / 0.1`: "float 3.0",
	`n * 1e0`: "float 7.0", `-n % 4`: "int -3", `n ** 2`: "float 49.0", `x / 0`: "float inf", `log10(n * 0)`: "float -inf", `r == 0.1`: "bool true", `-r`: "float32 -0.1",
	`nullif(r, 0.1)`: "float32 null", `r in [0.1, 1, 2, 3, 4, 5, 6]`: "bool true", `w > 0.5`: "bool true", `-w < p`: "bool true", `w % 10000000000000000000000.`: "decimal(38, 0) 9999999999999999999999",
	`big * 1.0 + 1`: "decimal(22, 1) 9223372036854775808.0", `round(x, 2)`: "float 1.01", `round(p)`: "decimal(11, 0) -3", `int(p)`: "int -2", `float(w)`: "float 1e+38",
	`decimal(x, 5, 3)`: "decimal(5, 3) 1.005", `decimal(p, 2, 1)`: "decimal(2, 1) -2.5", `int(" 12 ")`: "int 12", `num("")`: "float null", `bool(n)`: "bool true",

	`big + 1`: "bad: big + 1, with 9223372036854775807 and 1: the result does not fit", `-2 - big`: "bad: -2 - big, with", `big * -2`: "bad: big * -2", `-(-big - 1)`: "bad: -(",
	`w + 1`: "bad: w + 1", `w * w`: "bad: w * w", `w + 0.1`: "bad: w + 0.1", `n / 0`: "bad: n / 0: division by zero", `p % 0`: "bad: p % 0",
	`decimal(p, 5, 0)`: "bad: decimal(p, 5, 0), with -2.50: digits after", `decimal(n, 2, 2)`: "bad: ", `decimal(x, 5, 2)`: "bad: ", `int(w)`: "bad: ", `int(x * 1e19)`: "bad: ",
	`int(s)`: `bad: int(s), with "Zürich": it is not of type int`, `num(string(big))`: "bad: ", `day + big`: "bad: ", `day + months(big)`: "bad: ", `at + days(big)`: "bad: ",

	`n > 9 && big + 1 > 0`: "bool false", `n < 9 || big + 1 > 0`: "bool true", `n > 9 ? n / 0 : 1`: "float 1.0", `n ?? (big + 1)`: "int 7", `none ?? (big + 1)`: "bad: ",
	`(big + 1) ?? 0`: "bad: ", `try(big + 1) ?? 0`: "int 0", `none / 0`: "float null", `none > 1 && n > 9`: "bool false", `!(none > 1)`: "bool null", `none == null`: "bool true",
	`none > 1 ? 1 : 2`: "int 2", `none in [1, nil]`: "bool true", `max(none, p, 1)`: "decimal(21, 2) 1.00", `1 < n <= 7`: "bool true",

	`s[1:3]`: "text ür", `raw[1:]`: "bytes \xbc\xff", `len(raw)`: "int 3", `upper(raw)`: "bytes Ü\xff", `lastIndexOf(s, "i")`: "int 3", `trimSuffix(trimPrefix(s, "Z"), "ch")`: "text üri",
	`padRight(s, 8, "·")`: "text Zürich··", `s | lower()`: "text zürich", `split(s[:2], "")`: `list(text) ["Z","ü"]`, `hash(n) == hash("7") && hash(n) != hash(s)`: "bool true",
	`col("odd name") + Sepal.Length`: "float 8.5", `odd name`: "int 3",

	`day[:7]`: "text 2024-01", `day + months(1)`: "date 2024-02-29", `"1998-12-01" - days(90)`: "date 1998-09-02", `day - "2023-12-31"`: "int 31", `day < "2024-01-31 00:00:01"`: "bool true",
	`at > "2024-07-01T01:00:00+02:00"`: "bool true", `month(at)`: "int 6", `local(at, "Europe/Oslo")`: "timestamp(ms) 2024-07-01 01:30:00.5", `at - day`: "decimal(21, 3) 13131000.500",
	`at + duration("1us")`: "timestamp(us, Europe/Oslo) 2024-06-30T23:30:00.500001Z", `far + days(1)`: "timestamp(ns) 10000-01-01 00:00:00.000000001", `far > day`: "bool true", `year(far)`: "int 9999",
	`minute(clock)`: "int 14", `clock < "13:14:15.5"`: "bool true", `date("31/12/1999", "%d/%m/%Y")`: "date 1999-12-31", `date("2024-01-31T23:00:00-02:00")`: "date 2024-02-01",
	`timestamp(p)`: "timestamp(us, UTC) 1969-12-31T23:59:57.5Z", `timestamp("001 +0100 2000", "%j %z %Y")`: "timestamp(us, UTC) 1999-12-31T23:00:00Z", `timestamp("2000-01-02T03:04:05")`: "timestamp 2000-01-02 03:04:05",

	`l[0]`: "float 1.5", `l[1]`: "float null", `last(l)`: "float NaN", `l[3]`: "float null", `l[-4]`: "float null", `len(l)`: "int 3", `l[1:]`: "list(float) [null,NaN]", `p + 4 in l`: "bool true", `0 in l`: "bool false",
	`o.a`: "int 9007199254740993", `o["b c"][0].d + 1`: "date 2000-01-03", `o.e`: "bytes hi", `m[1]`: `text a,]"é😀`, `m[n]`: "text null", `1 in m`: "bool true",
	`j.k[1].z`: `json "007"`, `j.k[1].z == "007"`: "bool true", `j.k[0] + 0.5`: "float 1.5", `j.t && true`: "bool true", `j?.no.more`: "json null", `int(j.id)`: "int 1234567890123456789", `j.id + 0`: "bad: ",
	`fromJSON(s)`: "bad: ", `fromJSON("[2]")[0] > n`: "bool false", `f[0] + s`: "text 7Zürich", `num(f[2]) * 1000 + n`: "float 1012.0",
}

func TestSamples(t *testing.T) {
	s := schemaOf(t, sampleColumns)
	for source, want := range sampleResults {
		e, err := Compile(source, s)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		got := values(s, e, sampleLine)[0]
		if bad := strings.HasPrefix(want, "bad: "); bad && !strings.HasPrefix(got, want) || !bad && e.Type.String()+" "+got != want {
			t.Errorf("%s gives %s %s, not %s", source, e.Type, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := schemaOf(t, sampleColumns)
	for source, want := range map[string]string{
		`dey`: `unknown column "dey" (did you mean "day"?)`, `quartr(day)`: `unknown function "quartr" (did you mean "quarter"?)`, `o.ee`: `unknown field "ee"`,
		`s > 1`: "s (text) and 1 (int) are of different types; num(s) converts", `n == "7"`: "a number has no quotes", `s * 2`: "s (text) is not a number; num(s) converts the text, as does types on the read, and the run will name", `lower(n)`: "string()",
		`day > "2024-02-30"`: "is not of type date", `at < far`: "only one has a zone", `n && true`: "not a condition", `l == l`: "as a whole", `day + day`: "interval",
		`days(1)`: "can only be added", `day + days(1.5)`: "not an int", `round()`: "1 or 2 arguments", `s matches "("`: "missing closing", `extract(s, s)`: "in quotes",
		`n + 1 / 0`: "division by zero", `n = 1`: "write ==", `n IS NULL`: "write x == nil", `n != None`: "write nil", `odd name + 1`: "col(", `sum(n)`: "aggregate", `day.Year()`: "no methods", `local(at, "Mars")`: "not a known zone", `truncate(day, "mnth")`: `"month"`,
		`format(day, "%Q")`: "a layout may have", `"#" + n`: "string()", `map(l, # + 1)`: "cannot be used with columns", `f[2] > 9`: "num(f[0]) makes a number", ``: "empty",
		`decimal(1, 38, 30) * decimal(p, 20, 10)`: "digits after the point",
	} {
		if _, err := Compile(source, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestItems(t *testing.T) {
	s := schemaOf(t, `a int, s text, "x = y" int, -n int`)
	for source, want := range map[string]string{
		"a": "a 1 false", `col("a")`: "a 1 false", "b=a+1": "b 2 false", "a == 1": "a == 1 true false", "a >= 1": "a >= 1 true false", `"c=d" = a != 1`: "c=d false false",
		`s + "="`: `s + "=" z= false`, "x = y": "x = y 2 false", "mean (C) = a": "mean (C) 1 false",
		"-s": "s z true", "-x = y": "x = y 2 true", "-n": "-n 3 false", "-(a + 4)": "(a + 4) 5 true", "-a + 4": "-a + 4 3 false", "-upper(s)": "upper(s) Z true",
	} {
		item, err := ParseOrder(source, s)
		if err != nil {
			t.Errorf("%s: %v", source, err)
		} else if got := fmt.Sprint(item.Name, " ", values(s, item.Expr, "1\tz\t2\t3")[0], " ", item.Descending); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestFieldsNeedNoColumns(t *testing.T) {
	for source, want := range map[string]string{
		`f[0]`: "text a\tb", `num(f[1]) * 100`: "float 110.0", `num(f[2])`: "float null", `num(f[2]) ?? 0`: "float 0.0", `int(f[3])`: "int 9007199254740993", `len(f) - 1`: "int 4",
		`num(f[1]) > 1`: "bool true", `f[:2]`: `list(text) ["a\u0009b","1.1"]`, `year(date(f[4]))`: "int 2026", `date(f[4])`: "date 2026-03-09", `date(f[4]).Weekday()`: "text Monday",
		`count(f, # == "")`: "int 1", `get(f, 9) ?? f[0]`: "text a\tb", `num(f[3])`: "float bad: num(f[3]): 9007199254740993: the integer is too long", `f[5]`: "text bad: there is no f[5]",
	} {
		e, err := Compile(source, column.Schema{})
		if err != nil {
			t.Errorf("%s: %v", source, err)
		} else if got := e.Type.String() + " " + values(column.Schema{}, e, `a\tb`+"\t1.1\t\t9007199254740993\t2026-03-09")[0]; !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
	if _, err := Compile("lower(city) + f[0]", column.Schema{}); !errors.Is(err, filters.ErrNoColumns) {
		t.Error(err)
	}
}

func TestBadRecordsKeepTheirNumbers(t *testing.T) {
	s := schemaOf(t, "a int")
	e, _ := Compile("6 / a > 2", s)
	var b streams.Batch
	b.SetText([]byte("x\n1\n0\n\n3\n2\n"), streams.Origin{})
	var bad []int
	note := func(i int, _ error) error { bad = append(bad, i); return nil }
	evaluator := NewEvaluator(s, e)
	rows, _ := evaluator.Choose(&b, note)
	got := fmt.Sprint(rows)
	kept, _, _ := evaluator.Eval(&b, note)
	got += string(kept.Text())
	kept, vectors, _ := evaluator.Eval(&b, nil)
	if got += fmt.Sprint(bad, kept.Len(), vectors[0].Null); got != "[1 5]1\n\n3\n2\n[0 2 0 2] 6 [true false true true false false]" {
		t.Errorf("%q", got)
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	s := schemaOf(t, sampleColumns)
	var text, table streams.Batch
	text.SetText([]byte(strings.Repeat(sampleLine+"\n", 200)), streams.Origin{})
	if err := table.SetParsed(&text, &s, nil); err != nil {
		t.Fatal(err)
	}
	for source, want := range sampleResults {
		e, _ := Compile(source, s)
		if e == nil || strings.HasPrefix(want, "bad: ") || slices.Contains(e.Uses, "w") || slices.Contains(e.Uses, "far") { // these are printed by math/big
			continue
		}
		evaluator := NewEvaluator(s, e)
		if n := testing.AllocsPerRun(2, func() { _, _, _ = evaluator.Eval(&table, nil) }); n > 20 {
			t.Errorf("%s: %v allocations for 200 rows", source, n)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for source := range sampleResults {
		f.Add(source, `{"a":[1,"\ud83d"]}`)
	}
	s := schemaOf(f, sampleColumns)
	f.Fuzz(func(t *testing.T, source, nested string) {
		e, err := Compile(source, s)
		if err != nil || strings.ContainsAny(nested, "\t\n") {
			return
		}
		fields := strings.Split(sampleLine, "\t")
		fields[13], fields[14], fields[16] = "["+nested, "{"+nested, nested
		lines := []string{sampleLine, strings.Repeat("\t", len(fields)-1), strings.Join(fields, "\t")}
		together := values(s, e, lines...)
		for i, line := range lines {
			if alone := values(s, e, line)[0]; alone != together[i] && !strings.Contains(source, "now") {
				t.Errorf("row %d gives %q alone, and %q among others", i, alone, together[i])
			}
		}
	})
}

func BenchmarkEval(b *testing.B) {
	s := schemaOf(b, "price decimal(15, 2), discount decimal(15, 2), day date, mode text, x float")
	var lines []byte
	for i := range 4096 {
		lines = fmt.Appendf(lines, "%d.25\t0.0%d\t199%d-03-%02d\tmode%d\t%d.5\n", i*31, i%10, i%7, i%28+1, i%5, i)
	}
	var text, table streams.Batch
	text.SetText(lines, streams.Origin{})
	_ = table.SetParsed(&text, &s, nil)
	for _, source := range []string{
		`price * (1 - discount)`, `day >= "1994-01-01" && day < "1995-01-01" && 0.05 <= discount <= 0.07 && price < 24`,
		`mode == "mode1"`, `day[:7]`, `year(day)`, `x * 2 + 1`, `x > 9 ? x : 0`, `round(x / 3, 2)`,
	} {
		b.Run(source, func(b *testing.B) {
			e, _ := Compile(source, s)
			evaluator := NewEvaluator(s, e)
			for b.Loop() {
				_, _, _ = evaluator.Eval(&table, nil)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*table.Len()), "ns/row")
		})
	}
}
