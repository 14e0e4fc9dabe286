package identity

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/journal"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
)

const scriptKey = "script "

func (j *Job) addCode(job *topology.Job) error {
	for _, f := range job.Filters {
		if err := j.addTable("filter", f.Name, []topology.Step{f.Step}, false, job.Params); err != nil {
			return err
		}
	}
	for _, s := range job.Streams {
		if err := j.addTable("stream", s.Name, slices.Concat(s.Encoders, s.Decoders), hasOwnCode(s), job.Params); err != nil {
			return err
		}
	}
	return nil
}

// hasOwnCode says whether a stream has a policy or a codec of the user's.
func hasOwnCode(s *topology.Stream) bool {
	return topology.UsersOwn(streams.Policies, s.PolicyName) ||
		slices.ContainsFunc(s.Codecs, func(c topology.Codec) bool {
			return topology.UsersOwn(streams.Codecs, c.Name) || c.Pair != nil && topology.UsersOwn(filters.Registry, c.Name)
		})
}

// addTable adds the code of one filter or stream. own says that it runs Go code
// of the user's besides that of its steps. What is built in gives the same results
// in every release, so it is no part of an identity.
func (j *Job) addTable(kind, name string, steps []topology.Step, own bool, params map[string]string) error {
	code, label := journal.Identity{}, fmt.Sprintf("%s %q", kind, name)
	for _, step := range steps {
		if _, err := filters.Registry.Lookup(step.Use); err != nil { // only a flow has filters that are not registered
			j.flow, own = true, true
		}
		own = own || topology.UsersOwn(filters.Registry, step.Use)
		addDigests(code, label, step)
		if step.Spec.Untracked != nil {
			if why := step.Spec.Untracked(params); why != "" {
				j.untracked = append(j.untracked, label+": "+why)
			}
		}
		if step.Spec.Files == nil {
			continue
		}
		for _, file := range step.Spec.Files(params) {
			if j.scripts[file] == nil {
				found, err := readScript(file)
				if errors.Is(err, syscall.EISDIR) || err != nil && strings.ContainsAny(file, "*?[") {
					return fmt.Errorf("%s: %w (depends takes the names of files, not folders or patterns)", label, err)
				} else if err != nil {
					return fmt.Errorf("%s: %w", label, err)
				}
				j.scripts[file] = found
			}
			code[scriptKey+strconv.Quote(file)] = j.scripts[file].digest
		}
	}
	if own {
		program, err := thisProgram()
		if err != nil {
			return fmt.Errorf("%s: %w", label, err)
		}
		code["the Go program of "+label] = program.digest
	}
	if len(code) > 0 {
		j.Code[kind+"s."+name] = code
		maps.Copy(j.All, code)
	}
	return nil
}

func addDigests(id journal.Identity, label string, step topology.Step) {
	for what, digest := range step.Spec.Digests {
		id[what+" of "+label] = journal.Digest([]byte(digest))
	}
}

// thisProgram stands for Go code whole, since a function may call any other and
// read any constant. /proc has what is running, even after a new build.
var thisProgram = sync.OnceValues(func() (*script, error) { return readScript("/proc/self/exe") })
