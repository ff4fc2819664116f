package startsig

import (
	"bytes"
	"debug/elf"
	"os/signal"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/sigset"
)

// handlers is the runtime's record of what it replaced at start-up.
type handlers [sigset.Max + 1]uintptr

// Restore ignores again the signals that were ignored at start-up. The runtime
// keeps that only for SIGHUP and SIGINT and has no API for the rest, so its
// record is looked up in our own symbol table, as a debugger would. In a
// stripped binary, such as `go run` makes, nothing more is restored.
func Restore() {
	record := (*handlers)(variable("runtime.fwdSig", unsafe.Sizeof(handlers{})))
	for sig := syscall.Signal(1); record != nil && sig <= sigset.Max; sig++ {
		// The runtime preempts with SIGURG, which by default does nothing anyway.
		if record[sig] == sigset.Ignore[0] && sig != unix.SIGURG {
			signal.Ignore(sig)
		}
	}
}

// variable finds one of this program's variables, or returns nil. elf.File
// would parse every symbol first, which takes longer than a whole run.
func variable(name string, size uintptr) unsafe.Pointer {
	fd, err := unix.Open("/proc/self/exe", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	header := read[elf.Header64](fd, 0, 1)
	if header == nil || elf.Class(header[0].Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return nil
	}
	sections := read[elf.Section64](fd, header[0].Shoff, uint64(header[0].Shnum))
	i := slices.IndexFunc(sections, func(s elf.Section64) bool { return elf.SectionType(s.Type) == elf.SHT_SYMTAB })
	// The entry point shows how far a position-independent program has moved.
	const atEntry = 9
	aux, _ := unix.Auxv()
	j := slices.IndexFunc(aux, func(pair [2]uintptr) bool { return pair[0] == atEntry })
	if i < 0 || j < 0 || int(sections[i].Link) >= len(sections) {
		return nil
	}
	table, names := sections[i], sections[sections[i].Link]
	const batch = 512
	for end := table.Size / elf.Sym64Size; end > 0; end -= min(end, batch) { // variables come last
		first := end - min(end, batch)
		for _, symbol := range read[elf.Sym64](fd, table.Off+first*elf.Sym64Size, end-first) {
			if symbol.Size == uint64(size) &&
				bytes.Equal(read[byte](fd, names.Off+uint64(symbol.Name), uint64(len(name)+1)), []byte(name+"\x00")) {
				return unsafe.Add(nil, aux[j][1]-uintptr(header[0].Entry)+uintptr(symbol.Value))
			}
		}
	}
	return nil
}

// read returns count values from the file, or nil.
func read[T any](fd int, offset, count uint64) []T {
	values := make([]T, count)
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(count)*unsafe.Sizeof(values[0]))
	if n, _ := unix.Pread(fd, raw, int64(offset)); n != len(raw) {
		return nil
	}
	return values
}
