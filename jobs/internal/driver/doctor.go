package driver

// Doctor checks the launch.
func Doctor(o Options) int {
	return Status(launch(o, true, func(r *Rank) error { return r.join(o) }))
}
