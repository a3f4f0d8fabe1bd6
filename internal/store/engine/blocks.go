package engine

import (
	"context"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-faster/city"
)

// A column's file is a run of blocks: checksum (16), method (1), size from the method on (4), size of the content (4), data.
const (
	sumBytes    = 16
	blockHeader = sumBytes + 9
	// The engine tries every flipped bit only in blocks below this size.
	searchedBlock = 1 << 20
	// spoilt turns each method into one that does not exist.
	spoilt = 0x40
)

var methods = []byte{0x02, 0x82, 0x90, 0x91} // none, LZ4, ZSTD, several

// MarkDamage finds the blocks of an engine's folder whose checksums are wrong, and returns their files.
//
// An engine that meets one tries flipping each of its bits, which takes minutes and cannot
// be cancelled. So one more bit is flipped, in the block's method, and then it fails at once.
func MarkDamage(ctx context.Context, dir string) (damaged []string) {
	paths, _ := fs.Glob(os.DirFS(dir), "data/store/*/*/[0-9a]*_*_*/*.bin") // of parts that are complete
	buffer := make([]byte, sumBytes+searchedBlock)
	for _, path := range paths {
		if path = filepath.Join(dir, path); ctx.Err() == nil && markFile(path, buffer) {
			damaged = append(damaged, path)
		}
	}
	return damaged
}

// markFile leaves a file that is gone, cut or has a damaged header to the engine, which notices those quickly.
func markFile(path string, buffer []byte) (marked bool) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	for at, size := int64(0), int64(0); ; at += size {
		if _, err := file.ReadAt(buffer[:blockHeader], at); err != nil {
			return marked
		}
		method := buffer[sumBytes]
		size = sumBytes + int64(binary.LittleEndian.Uint32(buffer[sumBytes+1:]))
		if size < blockHeader || !slices.Contains(methods, method&^spoilt) {
			return marked
		}
		if size > int64(len(buffer)) || method&spoilt != 0 {
			continue
		}
		if _, err := file.ReadAt(buffer[:size], at); err != nil {
			return marked
		}
		want := city.U128{Low: binary.LittleEndian.Uint64(buffer), High: binary.LittleEndian.Uint64(buffer[8:])}
		if city.CH128(buffer[sumBytes:size]) != want {
			_, err := file.WriteAt([]byte{method | spoilt}, at+sumBytes)
			marked = marked || err == nil
		}
	}
}
