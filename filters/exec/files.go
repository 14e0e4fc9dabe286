package exec

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var scriptEndings = []string{".awk", ".bash", ".jar", ".jl", ".jq", ".js", ".lua", ".m", ".php", ".pl", ".py", ".r", ".rb", ".sed", ".sh", ".tcl"}

// files lists what a checkpoint must find unchanged. Of the files that the
// command names it takes only programs: the others may be logs or results,
// which do change.
func (o options) files(params map[string]string) []string {
	words := o.Command
	if o.Shell != "" {
		expanded := os.Expand(o.Shell, func(name string) string { return cmp.Or(params[name], os.Getenv(name)) })
		words = strings.FieldsFunc(expanded, func(r rune) bool { return strings.ContainsRune(" \t\n|&;()<>'\"`", r) })
		for i, word := range words {
			if rest, ok := strings.CutPrefix(word, "~/"); ok {
				words[i] = filepath.Join(os.Getenv("HOME"), rest)
			}
		}
		for name, value := range params { // whole, in case it has a space
			if strings.Contains(o.Shell, name) {
				words = append(words, value)
			}
		}
	}
	return append(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !isProgram(word) }), o.Depends...)
}

func isProgram(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	if slices.Contains(scriptEndings, strings.ToLower(filepath.Ext(name))) {
		return true
	}
	// An interpreter may be updated, or differ between hosts, without harm.
	if strings.HasPrefix(name, "/usr/bin/") || strings.HasPrefix(name, "/bin/") {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return strings.HasPrefix(string(start), "#!") || string(start) == "\x7fELF"
}
