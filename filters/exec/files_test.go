package exec

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestACheckpointIsToldOfScriptsHoweverTheyAreNamed(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	script := filepath.Join(home, "map.py")
	for _, name := range []string{script, filepath.Join(home, "log")} {
		if err := os.WriteFile(name, nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, o := range []options{
		{Command: []string{"/bin/sh", script, home + "/log"}},
		{Shell: `python3 "$dir/map.py" | tee $dir/log`},
		{Shell: `python3 ${HOME}/map.py`},
		{Shell: `python3 ~/map.py 2>~/log`},
		{Shell: "cat", Depends: []string{script}},
	} {
		if got := o.files(map[string]string{"dir": home}); !slices.Equal(got, []string{script}) {
			t.Errorf("%q %q: got %q", o.Command, o.Shell, got)
		}
	}
}
