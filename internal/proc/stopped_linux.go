package proc

// Stopped reports whether a signal has stopped the process.
func Stopped(pid int) bool {
	stat, err := new(Reader).Stat(pid)
	return err == nil && stat.state == 'T'
}
