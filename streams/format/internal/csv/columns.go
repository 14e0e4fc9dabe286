package csv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/watershed-hpc/watershed/streams"
)

// measure sets how many fields a row has. Separators at the end of the header
// or of all rows make no column. One at the end of only some rows is refused:
// it is what a comma in a field without quotes looks like.
func (table *Table) measure(t *sample, o *Options) {
	header, data := t.rows[max(t.header, 0)], t.data()
	table.Width, table.Used = len(header.cells), len(header.cells)
	if t.header < 0 {
		return
	}
	used, shortest := max(header.named(), 1), 0
	for i, r := range data {
		if used = max(used, min(r.named(), table.Width)); i == 0 || len(r.cells) < shortest {
			shortest = len(r.cells)
		}
	}
	if o.Columns == nil || shortest < table.Width {
		table.Used = used
	}
	table.Width = max(table.Width, shortest)
}

// pick finds the wanted columns.
func (table *Table) pick(t *sample, o *Options) error {
	if o.Columns == nil {
		table.Pick = upTo(table.Used)
		if t.header >= 0 {
			table.Names = cloneAll(t.rows[t.header].cells[:table.Used])
		}
		return nil
	}
	if t.header < 0 {
		for _, column := range o.Columns {
			n, err := strconv.Atoi(column)
			if err != nil || n < 1 || n > table.Width {
				return fmt.Errorf("there is no column %q; without a header, columns are \"1\" to \"%d\"", column, table.Width)
			}
			table.Pick = append(table.Pick, n-1)
		}
		return nil
	}
	header := t.rows[t.header]
	x := newIndex(header.cells)
	for _, column := range o.Columns {
		at := x.find(column)
		if len(at) == 0 {
			return missing(column, header, o)
		}
		if len(at) > 1 {
			return fmt.Errorf("line %d: columns %d and %d are both named %q; rename one", header.line, at[0]+1, at[1]+1, column)
		}
		table.Pick = append(table.Pick, at[0])
	}
	return nil
}

func cloneAll(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = strings.Clone(cell)
	}
	return names
}

func missing(column string, header row, o *Options) error {
	var hint string
	switch {
	case !utf8.Valid(header.raw):
		return fmt.Errorf(`line %d: unknown column %q; the header is not UTF-8, so set encoding, as to "windows-1252"`, header.line, column)
	case header.found(o.Columns) == 0:
		hint = "; if that line is not the header, or its fields are not told apart, set header_line or separator"
	}
	names := slices.DeleteFunc(slices.Clone(header.cells), func(c string) bool { return c == "" || len(c) > 100 })
	return fmt.Errorf("line %d: %w%s", header.line, streams.Unknown("column", column, names), hint)
}

// Align puts the columns of a file that has these names in the order of others.
func (d *Dialect) Align(names, order []string) error {
	if slices.Equal(names, order) {
		return nil
	}
	if len(names) != len(order) {
		return fmt.Errorf("it has %d columns, not %d", len(names), len(order))
	}
	x := newIndex(names)
	pick, decimals, taken := make([]int, len(order)), slices.Clone(d.Decimals), make([]bool, len(order))
	for i, name := range order {
		at := x.find(name)
		free := slices.IndexFunc(at, func(j int) bool { return !taken[j] })
		if free < 0 {
			return fmt.Errorf("it has no column %q", name)
		}
		if pick[i], taken[at[free]] = at[free], true; decimals != nil {
			decimals[i] = d.Decimals[at[free]]
		}
	}
	d.Pick, d.Decimals = pick, decimals
	return nil
}

// checkUTF8 reports text that would match nothing from other files, as Excel saves it.
func (table *Table) checkUTF8(t *sample) {
	for _, r := range t.rows[max(t.header, 0):] {
		for _, i := range table.Pick {
			if i < len(r.cells) && !utf8.ValidString(r.cells[i]) {
				table.warn(`line %d: %.60q is not UTF-8; set encoding, as to "windows-1252" for a file from Excel, or to "utf-8" to keep its bytes`, r.line, r.cells[i])
				return
			}
		}
	}
}

// checkAccents reports values that look the same but would be different keys.
func (table *Table) checkAccents(t *sample) {
	for _, r := range t.data() {
		if norm.NFC.IsNormal(r.raw) {
			continue
		}
		for _, i := range table.Pick {
			if i < len(r.cells) && !norm.NFC.IsNormalString(r.cells[i]) {
				table.warn("line %d: %.60q has its accents as separate characters, and differs from the usual spelling; normalize = true makes them equal", r.line, r.cells[i])
				return
			}
		}
	}
}

// chooseDecimals decides how each picked column's numbers are read, and tries
// that on the sample, so that a doubt stops the job before it runs.
func (table *Table) chooseDecimals(t *sample, o *Options) error {
	var file [spellings]int // of all columns of numbers
	for i := 0; i < table.Used && o.Decimal == nil && t.Separator != ','; i++ {
		if count, numbers := tally(t.data(), i); numbers > count[notNumber] {
			file[withPoint] += count[withPoint]
			file[withComma] += count[withComma]
		}
	}
	decimals := make([]Decimal, len(table.Pick))
	for n, i := range table.Pick {
		switch count, numbers := tally(t.data(), i); {
		case count[notNumber] > numbers: // text
		case o.Decimal != nil:
			decimals[n] = *o.Decimal
		default:
			decimals[n] = likelyDecimal(t.Separator, count, file)
			if err := table.reportDecimal(t, i, decimals[n]); err != nil {
				return err
			}
			if decimals[n] == Keep && file[withComma] > 0 && file[withPoint] == 0 {
				table.checkPoints(t, i)
			}
		}
		if decimals[n] != Keep {
			table.Decimals = decimals
		}
	}
	return nil
}

// likelyDecimal goes by the spellings in a column and in its file. Semicolons
// are what spreadsheets write where the comma is the decimal mark.
func likelyDecimal(separator byte, column, file [spellings]int) Decimal {
	switch {
	case separator == ',':
		return Keep
	case column[withComma] > 0 && file[withPoint] == 0:
		return Comma
	case separator != ';' || file[withPoint] > 0 && column[withComma] == 0:
		return Keep
	case file[withComma] > 0 && file[withPoint] == 0:
		return likelyComma
	}
	return unsure
}

// reportDecimal speaks up about the first number in column i that needs it.
func (table *Table) reportDecimal(t *sample, i int, d Decimal) error {
	for _, r := range t.data() {
		if i >= len(r.cells) || !strings.ContainsAny(r.cells[i], ",.") {
			continue
		}
		cell := []byte(r.cells[i])
		if d == likelyComma || d == unsure {
			if _, _, err := d.convert(nil, cell); err != nil {
				return fmt.Errorf("line %d: %w", r.line, err)
			}
		}
		if !slices.Contains(cell, ',') || spell(cell) == notNumber {
			continue
		}
		if d == Keep {
			table.warn(`line %d: %q is left as text; if it is a number, set decimal = "comma" or "point", else "keep"`, r.line, cell)
			return nil
		}
		if t.Separator != ';' {
			table.warn(`line %d: %q is read with a decimal comma; set decimal = "comma" to confirm, or "keep"`, r.line, cell)
			table.WatchNumbers = false
			return nil
		}
	}
	return nil
}
