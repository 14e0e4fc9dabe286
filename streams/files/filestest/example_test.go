package filestest_test

import (
	"fmt"
	"log"
	"os"

	"github.com/watershed-hpc/watershed/streams/files/filestest"
)

func ExampleCheck() {
	dir, err := os.MkdirTemp("", "contract")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	fmt.Println(filestest.Check(dir))
	// Output: <nil>
}
