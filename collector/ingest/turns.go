package ingest

// Parsing dense shell text, as redaction and describe both do, takes some hundred
// times its size in memory. So long texts take turns, and the usual ones never wait.
type turns struct{ long, longest lane }

// A lane admits as many as it has room for. A nil one admits all.
type lane chan struct{}

func newTurns() turns { return turns{make(lane, 2), make(lane, 1)} }

// take waits until a text of the given size may be read.
func (t turns) take(size int) lane {
	var l lane
	switch {
	case size <= 8<<10:
		return nil
	case size <= 48<<10:
		l = t.long
	default:
		l = t.longest
	}
	l <- struct{}{}
	return l
}

func (l lane) leave() {
	if l != nil {
		<-l
	}
}
