package record

// Shrink cuts each of a record's texts and lists to about limit bytes, and counts that in CutBytes. Its findings stay.
func (r *Record) Shrink(limit int) {
	r.Trim(limit)
	added := &r.AddedContent
	cut := 0
	added.Scripts = added.Scripts[:min(len(added.Scripts), 1)]
	for _, list := range [...]*[]string{&r.Programs, &r.FilesRead, &r.FilesWritten, &r.Remotes, &r.Secrets, &added.Runs, &added.Created, &added.Deleted, &added.Staged, &added.Packages} {
		size, kept := 0, 0
		for _, item := range *list {
			if size += len(item) + 1; size <= limit {
				kept++
			} else {
				cut += len(item)
			}
		}
		*list, added.Partial = (*list)[:kept], added.Partial || kept < len(*list)
	}
	r.CutBytes, r.MoreContent = Size(int(r.CutBytes)+cut), nil
}
