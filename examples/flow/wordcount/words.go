package main

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"
)

// separates follows the built-in words filter: a word is a run of letters,
// marks, digits and _. Bytes that are not UTF-8 separate words.
func separates(r rune) bool {
	return r != '_' && !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit)
}

func eachWord(line string, fn func(string)) {
	if isASCII(line) {
		eachASCIIWord(line, fn)
		return
	}
	for word := range strings.FieldsFuncSeq(line, separates) {
		fn(word)
	}
}

func isASCII(s string) bool {
	var seen uint64
	for ; len(s) >= 8; s = s[8:] {
		seen |= binary.LittleEndian.Uint64([]byte(s[:8]))
	}
	for i := range len(s) {
		seen |= uint64(s[i])
	}
	return seen&0x8080808080808080 == 0
}

// inWord is 1 for the ASCII characters of words.
var inWord = func() (table [256]uint64) {
	for c := range utf8.RuneSelf {
		if !separates(rune(c)) {
			table[c] = 1
		}
	}
	return table
}()

// eachASCIIWord marks 64 bytes at a time in a mask, and finds the edges of words
// in that. A branch on each byte would be guessed wrong twice in every word.
func eachASCIIWord(line string, fn func(string)) {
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
