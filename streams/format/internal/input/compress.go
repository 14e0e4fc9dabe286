package input

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// MagicLen is how many bytes [Compression] needs.
const MagicLen = 10

var compressEndings = map[string]string{".gz": "gzip", ".bgz": "gzip", ".zst": "zstd", ".bz2": "bzip2", ".xz": "xz"}

// CompressionByName is what a file's name promises, or "".
func CompressionByName(name string) string { return compressEndings[strings.ToLower(path.Ext(name))] }

// signatures have a ? where any byte may stand. Those of bzip2 are long,
// because text may start with BZh.
var signatures = []struct{ kind, start string }{
	{"gzip", "\x1f\x8b\x08"},
	{"zstd", "\x28\xb5\x2f\xfd"},
	{"zstd", "?\x2a\x4d\x18"},
	{"bzip2", "BZh?1AY&SY"},
	{"bzip2", "BZh?\x17\x72\x45\x38\x50\x90"},
	{"xz", "\xfd7zXZ\x00"},
}

// Compression names the compression of the file that starts with head, or is
// "". The name counts only for a file that ends within its signature.
func Compression(name string, head []byte) string {
	for _, s := range signatures {
		n := 0
		for n < min(len(head), len(s.start)) && (s.start[n] == '?' || s.start[n] == head[n]) {
			n++
		}
		if n == len(s.start) || n > 0 && n == len(head) && s.kind == CompressionByName(name) {
			return s.kind
		}
	}
	return ""
}

// Decompressors keeps the state of decoders from one file to the next.
type Decompressors struct {
	buffer *bufio.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder
}

// Open decompresses every member of raw. The reader holds until the next call.
func (d *Decompressors) Open(kind string, raw io.Reader) (io.Reader, error) {
	if d.buffer == nil {
		d.buffer = bufio.NewReaderSize(raw, 64<<10)
	}
	d.buffer.Reset(raw)
	r, err := d.open(kind)
	if err != nil {
		return nil, explain(kind, err)
	}
	return &explained{r, kind}, nil
}

func (d *Decompressors) open(kind string) (r io.Reader, err error) {
	switch kind {
	case "gzip":
		members := &gzipMembers{&d.gzip, d.buffer}
		return members, members.start()
	case "zstd":
		if d.zstd == nil { // with a concurrency of 1 it starts no goroutine, and needs no Close
			d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<31))
			if err != nil {
				return nil, err
			}
		}
		return d.zstd, d.zstd.Reset(d.buffer)
	case "bzip2":
		return bzip2.NewReader(d.buffer), nil
	}
	end := &xzEnd{r: d.buffer}
	r, err = xz.NewReader(end)
	return &xzStreams{r, end}, err
}

// gzipMembers reads on as gzip does, past zeros that pad a file to a block.
type gzipMembers struct {
	z   *gzip.Reader
	raw *bufio.Reader
}

func (g *gzipMembers) start() error {
	err := g.z.Reset(g.raw)
	g.z.Multistream(false)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (g *gzipMembers) Read(p []byte) (int, error) {
	n, err := g.z.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	for {
		c, err := g.raw.ReadByte()
		if err != nil {
			return n, err
		}
		if c != 0 {
			_ = g.raw.UnreadByte() // cannot fail after ReadByte
			return n, g.start()
		}
	}
}

// xzEnd remembers the last bytes of a file, padding aside.
type xzEnd struct {
	r    io.Reader
	last [2]byte
}

func (x *xzEnd) Read(p []byte) (int, error) {
	n, err := x.r.Read(p)
	for _, c := range p[:n] {
		if c != 0 {
			x.last = [2]byte{x.last[1], c}
		}
	}
	return n, err
}

// xzStreams makes up for the library, which takes a file that is cut off
// between two blocks for a whole one.
type xzStreams struct {
	r   io.Reader
	end *xzEnd
}

func (x *xzStreams) Read(p []byte) (int, error) {
	n, err := x.r.Read(p)
	if err == io.EOF && string(x.end.last[:]) != "YZ" {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// explained says what a decoder's errors mean for the file.
type explained struct {
	r    io.Reader
	kind string
}

func (e *explained) Read(p []byte) (int, error) {
	n, err := e.r.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is an end in the wrong place
		err = explain(e.kind, err)
	}
	return n, err
}

func explain(kind string, err error) error {
	var reading *fs.PathError
	switch {
	case errors.Is(err, ErrChanged) || errors.As(err, &reading):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return fmt.Errorf("the %s data is cut short: the file is truncated", kind)
	}
	return fmt.Errorf("damaged %s data: %w", kind, err)
}

// foreign lists files that are often taken for text, with what to do.
var foreign = []struct {
	at           int
	start, cause string
}{
	{0, "PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
	{0, "\xd0\xcf\x11\xe0\xa1\xb1", "an Office document; save it as CSV or text"},
	{0, "PAR1\x15", "a Parquet file; export it as CSV"},
	{0, "\x89HDF\r\n\x1a\n", "an HDF5 file"},
	{0, "BAM\x01", "a BAM file"},
	{0, "\x04\x22\x4d\x18", "compressed with lz4; use gzip, zstd, bzip2 or xz"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it"},
	{0, "WSEG\x01\x00\x00\x00", `a file of records; set format = "records"`},
	{257, "ustar\x0000", "a tar archive; unpack it"},
	{257, "ustar  \x00", "a tar archive; unpack it"},
}

// CheckText refuses the well-known kinds of file that hold no lines.
func CheckText(head []byte) error {
	for _, f := range foreign {
		if end := f.at + len(f.start); end <= len(head) && string(head[f.at:end]) == f.start {
			return fmt.Errorf(`this is not text but %s (format = "paths" hands on a file's name; encoding = "utf-8" reads it as it is)`, f.cause)
		}
	}
	return nil
}
