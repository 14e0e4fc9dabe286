package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

// writeSales writes about size bytes of CSV: six columns, a thousand cities,
// and quotes in one row in ten.
func writeSales(w io.Writer, size int, random *rand.Rand) error {
	products := []string{"rope", "lantern", "tent", "stove", "map", "kettle", "boots", "compass", "paddle", `"hooks, small"`}
	_, err := io.WriteString(w, "id,date,city,product,quantity,amount\n")
	for id, n := 0, 0; size > 0 && err == nil; id, size = id+1, size-n {
		n, err = fmt.Fprintf(w, "%d,2025-%02d-%02d,%s,%s,%d,%d.%02d\n", id, 1+random.IntN(12), 1+random.IntN(28),
			appendKey(nil, random.IntN(1000)), products[random.IntN(len(products))], 1+random.IntN(20), random.IntN(1000), random.IntN(100))
	}
	return err
}

func sumPlainCSV(b *bench) error {
	file := b.generated("sales.csv", func(w *bufio.Writer, random *rand.Rand) {
		_ = writeSales(w, b.scaled(1e9), random) // w keeps the error
	})
	return b.raceSums("sum by group, 1 GB of CSV", file, file)
}

func sumGzipCSV(b *bench) error {
	const files = 16
	folder := b.made("sales-gzip", func(dir string) error {
		err, random := os.Mkdir(dir, 0o777), rand.New(rand.NewPCG(3, 4))
		for i := 0; i < files && err == nil; i++ {
			err = writeFile(filepath.Join(dir, fmt.Sprintf("%02d.csv.gz", i)), func(w *bufio.Writer) error {
				packed := gzip.NewWriter(w)
				return errors.Join(writeSales(packed, b.scaled(1e9/files), random), packed.Close())
			})
		}
		return err
	})
	return b.raceSums("sum by group, 1 GB of CSV in 16 gzip files", folder, folder+"/*.csv.gz")
}

func (b *bench) raceSums(what, input, glob string) error {
	ours, duck := b.ours("csv/job.toml", decimals, "input="+input), b.duckDB(decimals, "sum", glob)
	if err := b.race(ours, duck); err != nil {
		return err
	}
	b.faster(what, ours, duck, atLeast(1))
	return nil
}
