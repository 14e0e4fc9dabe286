package hdfs_test

import (
	"fmt"

	"github.com/watershed-hpc/watershed/streams/files"
	_ "github.com/watershed-hpc/watershed/streams/hdfs"
)

// With the import, files.List, files.Open and files.Stage take hdfs:// URLs.
func Example() {
	fmt.Println(files.FileSystems.Names())
	// Output: [file hdfs]
}
