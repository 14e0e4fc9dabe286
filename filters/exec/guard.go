package exec

import (
	"context"
	"fmt"
	"io"
	osexec "os/exec"
	"syscall"
)

// The guard remembers the last session that it was told of, and kills it when
// its input ends. The search finds commands that made a process group of their
// own, as timeout does. It ignores the signals that Slurm sends to a whole step.
const guardScript = `trap '' HUP INT TERM USR1 USR2
while read -r line; do session=$line; done
[ -n "$session" ] || exit 0
kill -9 "-$session"
for file in /proc/[0-9]*/stat; do
	read -r line <"$file" || continue
	set -- ${line##*) }
	[ "$4" != "$session" ] || kill -9 "-$3"
done`

// A guard is a small process that outlives the rank to kill the instance's
// children, since a rank that gets SIGKILL can do nothing itself and the kernel
// would signal only its direct children.
type guard struct {
	cmd    *osexec.Cmd
	orders io.WriteCloser
	detach func() bool
}

// startGuard returns a guard that also strikes when ctx is done.
func startGuard(ctx context.Context) (*guard, error) {
	cmd := osexec.Command("/bin/sh", "-c", guardScript, "watershed-guard")
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // launchers kill the rank's whole group
	orders, err := cmd.StdinPipe()
	if err == nil {
		hideDescriptors()
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start a process: %w", err)
	}
	return &guard{cmd, orders, context.AfterFunc(ctx, func() { _ = orders.Close() })}, nil
}

// watch puts a session in the guard's care, in place of the last.
func (g *guard) watch(session int) error {
	_, err := fmt.Fprintln(g.orders, session)
	return err
}

// forget takes back a session before its number can be used again.
func (g *guard) forget() {
	_, _ = fmt.Fprintln(g.orders) // a guard that has gone has nothing to forget
}

// dismiss has the guard kill what is in its care, and waits for it to end.
func (g *guard) dismiss() {
	g.detach()
	_ = g.orders.Close()
	_ = g.cmd.Wait() // its status says only whether anything was left to kill
}
