package python

import (
	"archive/zip"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/filters/internal/child"
)

// Variable names the environment variable that chooses the interpreter. --python sets it.
const Variable = "WATERSHED_PYTHON"

// Package holds the folder watershed_hpc, for an interpreter that has none. Package jobs sets it.
var Package fs.FS

// bootstrap gets the protocol's number, the path of our copy, a folder for its bytecode, and
// a module. It must parse in any version of Python. Compiling would double the time of a start.
const bootstrap = `import sys
if sys.version_info < (3, 9):
    sys.exit("%s is Python %d.%d, and watershed needs 3.9 or later; name another with --python" % ((sys.executable,) + sys.version_info[:2]))
protocol, copy, cache, module = sys.argv[1:5]
sys.argv[:5] = ["watershed"]
sys.path[:] = [p for p in sys.path if p] + [copy]
import _imp, importlib.machinery, marshal, zipimport
class Copy(zipimport.zipimporter):
    def get_filename(self, name):  # zipimport's own compiles the module an extra time
        return "%s/%s%s.py" % (copy, name.replace(".", "/"), "/__init__" * self.is_package(name))
    def get_code(self, name):
        path = "%s/%s-%x-%d/%s" % (cache, sys.implementation.name, sys.hexversion, sys.flags.optimize, name)
        files = importlib.machinery.SourceFileLoader(name, path)
        try:
            code = marshal.loads(files.get_data(path))
        except (OSError, EOFError, ValueError):
            code = zipimport.zipimporter.get_code(self, name)
            if not sys.dont_write_bytecode:
                files.set_data(path, marshal.dumps(code))  # whole or not at all, and without a word
        _imp._fix_co_filename(code, self.get_filename(name))
        return code
for folder in copy, copy + "/watershed_hpc":
    sys.path_importer_cache[folder] = Copy(folder)
import watershed_hpc
try:
    from watershed_hpc._protocol import PROTOCOL
except ImportError:
    PROTOCOL = "none"
if str(PROTOCOL) != protocol:
    sys.exit("the package in %s speaks protocol %s and this watershed speaks %s, so they do not fit; install both from one release, or uninstall the package" % (list(watershed_hpc.__path__)[0], PROTOCOL, protocol))
importlib.import_module(module).main()
`

// Command returns a command that calls the function main of a module of watershed_hpc,
// such as "_worker", with further arguments in sys.argv. It fails, and says why on
// standard error, if the interpreter's own package does not fit this binary.
func Command(module string, args ...string) (*exec.Cmd, error) {
	path, err := interpreter()
	if err != nil {
		return nil, err
	}
	own, err := ownCopy()
	if err != nil {
		return nil, fmt.Errorf("cannot supply the package watershed_hpc: %w", err)
	}
	cache := os.DevNull
	if dir, err := os.UserCacheDir(); err == nil {
		cache = filepath.Join(dir, "watershed", own.digest)
	}
	start := []string{path, "-c", bootstrap, strconv.Itoa(protocol), procPath(own.file), cache, "watershed_hpc." + module}
	return &exec.Cmd{Path: path, Env: withHashSeed(child.Inherited()), Args: append(start, args...)}, nil
}

// withHashSeed gives all processes of a job the same hash() and the same order of a
// set, unless the user has chosen a seed: of two entries, the later counts.
func withHashSeed(env []string) []string { return append([]string{"PYTHONHASHSEED=0"}, env...) }

func interpreter() (string, error) {
	chosen := os.Getenv(Variable)
	if self, err := os.Executable(); err == nil && chosen == "" {
		bin := filepath.Dir(self)
		// The program that the user started has replaced itself with the build for one MPI.
		if top, ok := strings.CutSuffix(filepath.Dir(bin), "/libexec/watershed"); ok {
			bin = top + "/bin"
		}
		if path, err := exec.LookPath(filepath.Join(bin, "python3")); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(cmp.Or(chosen, "python3"))
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		return path, nil
	case chosen == "":
		return "", errors.New("there is no python3 beside this program or on PATH; name an interpreter with --python")
	}
	return "", fmt.Errorf("--python %s: %w", chosen, errors.Unwrap(err))
}

// procPath is a name by which a child can open a file of ours that has none.
func procPath(f *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()) }

type packageCopy struct {
	file   *os.File
	digest string
}

// ownCopy is Package as an archive in memory, so that it needs no disk.
var ownCopy = sync.OnceValues(func() (*packageCopy, error) {
	file, err := memoryFile("watershed_hpc")
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	archive := zip.NewWriter(io.MultiWriter(file, hash))
	var names []string
	if Package != nil {
		names, _ = fs.Glob(Package, "watershed_hpc/*.py") // the pattern is sound
	}
	for _, name := range names {
		text, err := fs.ReadFile(Package, name)
		if err != nil {
			return nil, err
		}
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		if err == nil {
			_, err = w.Write(text)
		}
		if err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return &packageCopy{file, fmt.Sprintf("%.12x", hash.Sum(nil))}, err
})

func memoryFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
