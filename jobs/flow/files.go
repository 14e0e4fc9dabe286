package flow

import (
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/watershed-hpc/watershed/streams"
)

// Beside gives a path that starts at the folder of the caller's source file, as
// ${job_dir} does in a job file. That is the folder in which it was compiled;
// with -trimpath, the working directory stands for the top of the module.
func Beside(path string) string {
	_, source, _, _ := runtime.Caller(1)
	if build, ok := debug.ReadBuildInfo(); ok && !filepath.IsAbs(source) {
		source = strings.TrimPrefix(source, build.Main.Path+"/")
	}
	return filepath.Join(filepath.Dir(source), path)
}

// Read gives each record of a file, folder, glob or URL as a line without its
// end. With Set("follow", true) it goes on reading what is added.
func Read(f *Flow, path string, options ...Option) Stream[string] {
	name := f.nameOf("read", options)
	f.addStream(name, table{"read": literal(path), "to": name}, options)
	out := receiveLines(f, name, "")
	out.stage.shape.UsesOrigin = true
	return out
}

// Write puts each value on a line, in a folder, a file, or "-" for standard
// output. The fields of structs and the elements of slices get tabs between
// them. Strings are written as they are.
func Write[T any](s Stream[T], path string, options ...Option) {
	f := s.stage.flow
	var from string
	if s.lines != nil && s.lines.port != "" {
		from = s.lines.port
	} else {
		shared := newCodec[T](f, false)
		from = s.leave(func(in *instance, out *streams.Writer) func(T) {
			c := shared.fork()
			return func(x T) { in.check(out.EmitLine(c.line(x))) }
		})
	}
	f.addStream(f.nameOf("write", options), table{"from": from, "write": literal(path)}, options)
	f.sinks++
}
