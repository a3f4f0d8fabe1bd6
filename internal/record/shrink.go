package record

// Shrink cuts each of a record's texts and lists to about limit bytes, and counts that in CutBytes. Its findings stay.
func (r *Record) Shrink(limit int) {
	r.Trim(limit)
	cut := 0
	for _, list := range [...]*[]string{&r.Programs, &r.FilesRead, &r.FilesWritten, &r.Remotes, &r.Secrets} {
		size, kept := 0, 0
		for _, item := range *list {
			if size += len(item) + 1; size <= limit {
				kept++
			} else {
				cut += len(item)
			}
		}
		*list = (*list)[:kept]
	}
	r.CutBytes, r.MoreContent = Size(int(r.CutBytes)+cut), nil
}
