package engine

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// "clickhouse local" expects one trusted user, and has two habits that no setting turns
// off. Each is a C++ class, named here as the ABI spells it, beside a harmless class of
// the same shape whose methods it is given.
var habits = []struct{ class, harmless string }{
	// Aborts the process on any error that escapes a connection's thread: a wrong
	// password, a port scan, a client that hangs up. Its base class does nothing.
	{"19KillingErrorHandler", "N4Poco12ErrorHandlerE"},
	// The scalar file() reads any path without asking for a grant. As blockSize(),
	// which takes no argument, it refuses every path.
	{"N2DB12FunctionFileE", "N2DB12_GLOBAL__N_117FunctionBlockSizeE"},
}

var errLayout = errors.New("it is not laid out as release " + Version + " is")

// disarm removes the habits from the loaded library, in this process's memory only.
// Classes are found through their type information, not by offset. symbol names any
// function of the library, and address is where that was loaded.
func disarm(path, symbol string, address uintptr) error {
	lib, err := openImage(path, symbol, address)
	if err != nil {
		return err
	}
	// The search for names need not stay resident.
	defer unix.Madvise(pages(unsafe.Pointer(&lib.constants[0]), len(lib.constants)), unix.MADV_DONTNEED) //nolint:errcheck // advice
	for _, habit := range habits {
		methods, harmless := lib.methods(habit.class), lib.methods(habit.harmless)
		if len(methods) == 0 || len(methods) != len(harmless) {
			return errLayout
		}
		memory := pages(unsafe.Pointer(&methods[0]), len(methods)*8)
		if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE); err != nil {
			return err
		}
		copy(methods, harmless)
		if err := unix.Mprotect(memory, unix.PROT_READ); err != nil {
			return err
		}
	}
	return nil
}

// An image is the sections of a loaded library.
type image struct {
	code, constants []byte
	tables          []uintptr
}

func openImage(path, symbol string, address uintptr) (image, error) {
	file, err := elf.Open(path)
	if err != nil {
		return image{}, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return image{}, err
	}
	s := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == symbol })
	code, constants, tables := file.Section(".text"), file.Section(".rodata"), file.Section(".data.rel.ro")
	if s < 0 || code == nil || constants == nil || tables == nil {
		return image{}, errLayout
	}
	base := unsafe.Add(*(*unsafe.Pointer)(unsafe.Pointer(&address)), -int(symbols[s].Value))
	return image{
		code:      unsafe.Slice((*byte)(unsafe.Add(base, code.Addr)), code.Size),
		constants: unsafe.Slice((*byte)(unsafe.Add(base, constants.Addr)), constants.Size),
		tables:    unsafe.Slice((*uintptr)(unsafe.Add(base, tables.Addr)), tables.Size/8),
	}, nil
}

// methods returns the virtual methods of a class. Its type information is {a vtable, the
// name, ...}, and its vtable is {0, the type information, two destructors, the methods}.
func (lib image) methods(class string) []uintptr {
	name := bytes.Index(lib.constants, []byte(class+"\x00"))
	if name < 0 {
		return nil
	}
	at := slices.Index(lib.tables, uintptr(unsafe.Pointer(&lib.constants[name])))
	if at < 1 {
		return nil
	}
	typeInfo, code := uintptr(unsafe.Pointer(&lib.tables[at-1])), uintptr(unsafe.Pointer(&lib.code[0]))
	for i := 1; i+3 < len(lib.tables); i++ {
		if lib.tables[i] == typeInfo && lib.tables[i-1] == 0 {
			rest := lib.tables[i+3:]
			end := slices.IndexFunc(rest, func(word uintptr) bool { return word-code >= uintptr(len(lib.code)) })
			return rest[:max(end, 0)]
		}
	}
	return nil
}

// pages returns the size bytes at p, widened to begin at a page boundary.
func pages(p unsafe.Pointer, size int) []byte {
	before := int(uintptr(p)) % os.Getpagesize()
	return unsafe.Slice((*byte)(unsafe.Add(p, -before)), before+size)
}
