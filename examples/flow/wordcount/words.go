package main

import (
	"math/bits"
	"unicode"
)

// inWord is 1 for ASCII letters, digits and _, and for all bytes of other characters.
var inWord = func() (table [256]uint64) {
	for c := range table {
		if c > unicode.MaxASCII || c == '_' || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) {
			table[c] = 1
		}
	}
	return table
}()

// eachWord marks 64 bytes at a time in a mask, and finds the edges of words in
// that. A branch on each byte would be guessed wrong twice in every word.
func eachWord(line string, fn func(string)) {
	start := -1
	var before uint64 // the mark of the byte before these 64
	for base := 0; base <= len(line); base += 64 {
		var marks uint64
		chunk := line[base:min(base+64, len(line))]
		for ; len(chunk)%8 != 0; chunk = chunk[:len(chunk)-1] {
			marks = 2*marks + inWord[chunk[len(chunk)-1]]
		}
		for ; len(chunk) >= 8; chunk = chunk[:len(chunk)-8] {
			c := chunk[len(chunk)-8:]
			marks = marks<<8 | inWord[c[0]] | inWord[c[1]]<<1 | inWord[c[2]]<<2 | inWord[c[3]]<<3 |
				inWord[c[4]]<<4 | inWord[c[5]]<<5 | inWord[c[6]]<<6 | inWord[c[7]]<<7
		}
		for edges := marks ^ (marks<<1 | before); edges != 0; edges &= edges - 1 {
			if at := base + bits.TrailingZeros64(edges); start < 0 {
				start = at
			} else {
				fn(line[start:at])
				start = -1
			}
		}
		before = marks >> 63
	}
}
