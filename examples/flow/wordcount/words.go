package main

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode"
)

// separates follows the built-in words filter: a word is a run of letters,
// marks, digits and _. Bytes that are not UTF-8 separate words.
func separates(r rune) bool {
	return r != '_' && !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit)
}

// eachWord marks up to 64 bytes in a mask, and finds the words in that. A branch
// on each byte would be guessed wrong twice in every word.
func eachWord(line string, fn func(string)) {
	for line != "" {
		marks, ascii := markWords(line[:min(len(line), 64)])
		done := min(len(line), 64)
		if len(line) > 64 { // the last word may go on, so it waits for the next mask
			done -= bits.LeadingZeros64(^marks)
			marks &= 1<<done - 1
		}
		if !ascii || done == 0 {
			for word := range strings.FieldsFuncSeq(line, separates) {
				fn(word)
			}
			return
		}
		for starts, lasts := marks&^(marks<<1), marks&^(marks>>1); starts != 0; starts, lasts = starts&(starts-1), lasts&(lasts-1) {
			fn(line[bits.TrailingZeros64(starts) : bits.TrailingZeros64(lasts)+1])
		}
		line = line[done:]
	}
}

const ones, tops = 0x0101010101010101, 0x8080808080808080

// markWords has a bit for each byte of a word, if all of text is ASCII.
func markWords(text string) (marks uint64, ascii bool) {
	var seen uint64
	for at := 0; at < len(text); at += 8 {
		var x uint64
		if len(text) >= 8 {
			from := min(at, len(text)-8)
			x = binary.LittleEndian.Uint64([]byte(text[from:from+8])) >> (8 * (at - from) & 63)
		} else {
			for i := range len(text) {
				x |= uint64(text[i]) << (8 * i)
			}
		}
		in := (between(x|0x20*ones, 'a', 'z') | between(x, '0', '9') | between(x, '_', '_')) & tops
		marks |= in * 0x0002040810204081 >> 56 << (at & 63) // gathers the top bits
		seen |= x
	}
	return marks, seen&tops == 0
}

// between sets the top bit of each ASCII byte of x that lies from lo to hi.
func between(x, lo, hi uint64) uint64 { return (x + (0x80-lo)*ones) &^ (x + (0x7f-hi)*ones) }
