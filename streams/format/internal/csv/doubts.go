package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// This file looks in the first rows for signs that the user must set an option.
// It never changes how a file is read.

// checkStrayQuote looks for a separator that has lost only because of a quote.
func (o *Options) checkStrayQuote(head []byte, best *sample, least score) error {
	at, line, separators := o.begin(head)
	for _, separator := range separators {
		if o.Quote == 0 || separator == best.Separator || bytes.IndexByte(head, o.Quote) < 0 {
			continue
		}
		x := o.syntax(separator)
		quoted := readSample(x, head, at, line, o.pointed())
		if !quoted.open && (least == score{} || !slices.ContainsFunc(quoted.rows, func(r row) bool { return r.malformed })) {
			continue
		}
		x.Quote = 0
		t := readSample(x, head, at, line, o.pointed())
		if len(t.rows) < 2 || t.findHeader(o) != (score{misfits: max(t.header, 0)}) {
			continue
		}
		doubt := fmt.Errorf("%q would separate its fields, but for a stray quote; %s, or else set separator", separator, noQuotesAdvice)
		if least != (score{}) && (least.missing > 0 || least.misfits > 0 || quoted.open) {
			return doubt
		}
		best.doubts = append(best.doubts, doubt.Error())
	}
	return nil
}

// otherSyntax gives advice for a file that is no table as it was read. t is nil if reading failed.
func (o *Options) otherSyntax(head []byte, t *sample) string {
	marks, rest := leadingComment(head)
	if o.Comment == "" && marks != "" && (t == nil || t.header >= 0 && bytes.HasPrefix(t.rows[t.header].raw, []byte(marks)) && bytes.HasPrefix(head[t.rows[t.header].end:], rest)) {
		return commentAdvice(marks)
	}
	if o.Blanks || o.Separator != 0 && o.Separator != ' ' || t != nil && t.isSound() {
		return ""
	}
	x := o.Syntax
	x.Separator, x.Blanks, x.Trim = ' ', true, true
	at, line, _ := o.begin(head)
	aligned := readSample(x, head, at, line, o.pointed())
	if len(aligned.rows) < 2 {
		return ""
	}
	aligned.nameRows(o)
	// One column of phrases may have as many words in each row by chance.
	width := len(aligned.rows[0].cells)
	hasNumbers := func(i int) bool { count, n := tally(aligned.rows[1:], i); return n > 0 && count[notNumber] == 0 }
	isPadded := func(r row) bool { return bytes.Contains(bytes.TrimSpace(r.raw), []byte("  ")) }
	likely := t == nil || t.rows[0].malformed || slices.ContainsFunc(upTo(width+1), hasNumbers) || slices.ContainsFunc(aligned.rows, isPadded)
	switch {
	case width == 1:
	case aligned.allHave(1, width+1) && likely && (t == nil || t.Separator != '\t'):
		return blanksAdvice + "; " + rowNamesAdvice
	case aligned.allHave(1, width) && (likely || t.Separator == ' ' || t.Separator == '\t'):
		return blanksAdvice
	}
	return ""
}

// isSound says that runs of blanks need not be tried in place of the separator.
func (t *sample) isSound() bool {
	header, fits := t.rows[max(t.header, 0)], t.misfits(t.header) == max(t.header, 0)
	switch t.Separator {
	case ' ':
		return fits && header.filled() == len(header.cells)
	case '\t':
		return fits && len(header.cells) > 1
	}
	return len(header.cells) > 1
}

// aboveHeader gives advice for the rows above the header, if they look like comments.
func (t *sample) aboveHeader(o *Options) string {
	marks := leadingMarks(t.rows[0].raw)
	isData := func(r row) bool { return !bytes.HasPrefix(r.raw, []byte(marks)) }
	if o.Comment != "" || slices.IndexFunc(t.rows, isData) != t.header {
		return ""
	}
	return ", or " + commentAdvice(marks)
}

// leadingMarks returns up to two of the marks that a line starts with, if comments may start so.
func leadingMarks(line []byte) string {
	if len(line) == 0 || !strings.ContainsRune("#%!@/*", rune(line[0])) {
		return ""
	}
	run := len(line) - len(bytes.TrimLeft(line, string(line[:1])))
	return string(line[:min(run, 2)])
}

// leadingComment returns the marks that the first line starts with, and the
// first of them, if the second line starts with that too.
func leadingComment(head []byte) (marks string, first []byte) {
	_, second, _ := bytes.Cut(head, []byte{'\n'})
	if len(second) == 0 || second[0] != head[0] {
		return "", nil
	}
	return leadingMarks(head), head[:1]
}

// allHave says whether there are rows from that one on, and all have so many fields.
func (t *sample) allHave(from, fields int) bool {
	return from < len(t.rows) && !slices.ContainsFunc(t.rows[from:], func(r row) bool { return r.malformed || len(r.cells) != fields })
}

// checkRowNames reports rows that all have one field more than the header.
func (table *Table) checkRowNames(t *sample, o *Options) {
	header := t.rows[t.header]
	if o.RowNames != nil || !t.allHave(t.header+1, len(header.cells)+1) {
		return
	}
	table.Advice = rowNamesAdvice
	if slices.ContainsFunc(t.data(), func(r row) bool { return r.named() > len(header.cells) }) {
		if o.HeaderLine == nil {
			table.Advice = fmt.Sprintf("if line %d is a title, set header_line = %d; %s", header.line, t.data()[0].line, rowNamesAdvice)
		}
		table.warn("every row has one field more than the header; %s", table.Advice)
	} else {
		table.warn("every row has one field more than the header, and the last is dropped as empty; set row_names = false to confirm, or %s", rowNamesAdvice)
	}
}

// checkTitle reports a header that has the look of a title above a wider table.
func (table *Table) checkTitle(head []byte, t *sample, o *Options) {
	if o.HeaderLine != nil || o.Columns != nil || t.header != 0 || table.Advice != "" {
		return
	}
	at, line, separators := o.begin(head)
	for _, separator := range separators {
		other := t
		if separator != t.Separator {
			if len(t.rows[0].cells) > 1 && t.misfits(0) == 0 {
				continue
			}
			other = readSample(o.syntax(separator), head, at, line, false)
		}
		if h := other.belowTitle(); h > 0 {
			table.Advice = fmt.Sprintf("if what stands above line %d is a title, set header_line = %[1]d", other.rows[h].line)
			if o.RowNames == nil && other.allHave(1, len(other.rows[0].cells)+1) {
				table.Advice += "; " + rowNamesAdvice
			}
			table.warn("line %d is taken for the header, but names fewer columns than the rows have; set header_line = %[1]d to confirm, or %s", t.rows[0].line, table.Advice)
			return
		}
	}
}

// belowTitle finds a row that heads a table, and is fuller than all above it. It is 0 for none.
func (t *sample) belowTitle() int {
	fullest := 0
	for h := 1; h < min(len(t.rows)-1, maxTitle+1); h++ {
		fullest = max(fullest, t.rows[h-1].filled())
		if r := t.rows[h]; t.rows[0].named() < r.named()-1 || t.rows[0].named() == 1 {
			if r.filled() > fullest && t.misfits(h) == h {
				return h
			}
		}
	}
	return 0
}

// looksLikeData returns a cell of the header that is like the values below it,
// unless another is plainly unlike its own.
func (t *sample) looksLikeData() (like string) {
	header := fingerprint(t.rows[t.header].raw)
	for i, cell := range t.rows[t.header].cells {
		var values []string
		for _, r := range t.data() {
			if i < len(r.cells) && !slices.Contains(noValue, r.cells[i]) && !header.matches(r.raw) {
				values = append(values, r.cells[i])
			}
		}
		all := func(test func(string) bool) bool {
			return !slices.ContainsFunc(values, func(v string) bool { return !test(v) })
		}
		switch {
		case cell == "" || len(values) == 0:
		case !all(isCode):
			if len(t.rows[t.header].cells) > 1 && slices.Contains(values, cell) {
				like = cell
			}
		case slices.Contains(noValue, cell):
			like = cell
		case !isCode(cell), spell([]byte(cell)) == notNumber && all(func(v string) bool { return spell([]byte(v)) != notNumber }):
			return ""
		case slices.ContainsFunc(values, func(v string) bool { return outline(v) == outline(cell) && spell([]byte(v)) == notNumber }):
			like = cell
		}
	}
	return like
}

// isCode says whether a value is more than words, as a date, an id or an address is.
func isCode(value string) bool {
	return strings.ContainsAny(value, "0123456789@") || strings.Contains(value, "://") ||
		strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
}

// outline is what is left of a value without its letters and digits.
func outline(value string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return -1
		}
		return r
	}, value)
}

// checkJoinedRows reports the first row that may be several.
func (table *Table) checkJoinedRows(t *sample) {
	for _, r := range t.data() {
		if !table.WatchQuotes {
			return
		}
		if doubt := table.joinsRows(r.raw); doubt != nil {
			table.warn("line %d: %v", r.line, doubt)
			table.WatchQuotes = false
		}
	}
}

// checkNumbers reports the first number that is rewritten without the user's word.
func (table *Table) checkNumbers(t *sample) {
	for _, r := range t.data() {
		for n, d := range table.Decimals {
			if i := table.Pick[n]; table.WatchNumbers && d != Keep && i < len(r.cells) {
				if out, ok, _ := d.convert(nil, []byte(r.cells[i])); ok && string(out) != r.cells[i] {
					table.warn("line %d: %v", r.line, changedNumber([]byte(r.cells[i]), out))
					table.WatchNumbers = false
				}
			}
		}
	}
}

// checkPoints reports a number such as 1.200 in column i, which is kept although others have decimal commas.
func (table *Table) checkPoints(t *sample, i int) {
	for _, r := range t.data() {
		if i < len(r.cells) && spell([]byte(r.cells[i])) == pointOrNot {
			table.warn(`line %d: %q is left as it is, though another column has decimal commas; if its point marks thousands, set decimal = "comma", else "keep"`, r.line, r.cells[i])
			return
		}
	}
}
