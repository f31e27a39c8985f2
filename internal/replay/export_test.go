package replay

// WithEveryLoop turns the skipping of loops and syncs off.
func WithEveryLoop(options Options) Options {
	options.everyLoop = true
	return options
}
