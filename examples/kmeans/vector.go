package main

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
)

// A vector is written as numbers with commas between them.
type vector []float64

func parseVector(text []byte) (v vector, err error) {
	for field := range bytes.SplitSeq(text, []byte{','}) {
		x, err := strconv.ParseFloat(string(field), 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return nil, fmt.Errorf("%.40q is not a number", field)
		}
		v = append(v, x)
	}
	return v, nil
}

func (v vector) text() (text []byte) {
	for _, x := range v {
		text = strconv.AppendFloat(append(text, ','), x, 'g', -1, 64)
	}
	return text[1:]
}

func (v vector) add(w vector) {
	for i, x := range w {
		v[i] += x
	}
}

// distance is squared.
func (v vector) distance(w vector) (d float64) {
	for i, x := range v {
		d += (x - w[i]) * (x - w[i])
	}
	return d
}
