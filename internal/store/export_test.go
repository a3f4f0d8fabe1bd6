package store

var (
	MostRefs   = &mostRefs
	LowerASCII = lowerASCII
)
