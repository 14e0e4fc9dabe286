package files_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/watershed-hpc/watershed/streams/files"
)

// Output is staged out of sight, published whole, and can then be read as input.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	commit, err := files.Stage(ctx, []files.Destination{{Path: dir + "/counts"}}, nil, false)
	check(err)
	part, err := commit.Outputs()[0].Create(0, ".tsv") // on any rank
	check(err)
	fmt.Fprintln(part, "apples\t3")
	check(part.Close())
	check(commit.Publish(ctx, []int{1}))

	found, err := files.List(ctx, []string{dir + "/counts"})
	check(err)
	for _, file := range found {
		fmt.Println(filepath.Base(file.Path), file.Size)
	}
	// Output: part-00000.tsv 9
}
