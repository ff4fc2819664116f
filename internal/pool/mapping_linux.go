package pool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (s store) sharedLedger() string { return sharedDir + "/memcap-" + s.id }

func (s store) openLedger() (*os.File, *ledger, error) {
	f, err := s.ledgerFile()
	if err != nil {
		return nil, nil, fmt.Errorf("the pools' ledger: %w", err)
	}
	l, err := mapLedger(int(f.Fd()))
	if err != nil {
		_ = f.Close()
		return nil, nil, fmt.Errorf("the pools' ledger %s: %w", f.Name(), err)
	}
	return f, l, nil
}

// ledgerFile prefers shared memory, where a keeper never waits for a disk. If
// that can't be had the state directory serves, and from then on, so that all
// runs agree.
func (s store) ledgerFile() (*os.File, error) {
	f, err := openAllocated(s.path(ledgerFile), 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if s.usual() {
		f, err = openAllocated(s.sharedLedger(), os.O_CREATE)
		// Running out of descriptors or memory says nothing about the place.
		if err == nil || errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
			return f, err
		}
	}
	return openAllocated(s.path(ledgerFile), os.O_CREATE)
}

func openAllocated(path string, flags int) (*os.File, error) {
	f, size, err := openPrivate(path, os.O_RDWR|flags)
	if err != nil {
		return nil, err
	}
	if err := allocate(f, size); err != nil {
		_ = f.Close()
		return nil, &fs.PathError{Op: "allocate", Path: path, Err: err}
	}
	return f, nil
}

// allocate takes the file's blocks now: on a full disk, a store to a hole in a
// mapping is a SIGBUS. It is safe to repeat, and for two to do at once.
func allocate(f *os.File, size int64) error {
	if size >= ledgerSize {
		return nil
	}
	for {
		switch err := unix.Fallocate(int(f.Fd()), 0, 0, ledgerSize); err {
		case unix.EINTR:
		case unix.EOPNOTSUPP:
			return f.Truncate(ledgerSize)
		default:
			return err
		}
	}
}

func mapLedger(fd int) (*ledger, error) {
	mem, err := unix.Mmap(fd, 0, int(ledgerSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	// On a disk, reading ahead would bring in a megabyte for three pages.
	_ = unix.Madvise(mem, unix.MADV_RANDOM)
	l := &ledger{table: (*table)(unsafe.Pointer(&mem[0])), fd: fd, mem: mem, own: -1}
	err = guard(func() error {
		if l.magic.CompareAndSwap(0, ledgerMagic); l.magic.Load() != ledgerMagic {
			return errors.New("its format is not known to this memcap: delete it once no pool is in use")
		}
		return nil
	})
	if err != nil {
		l.unmap()
		return nil, err
	}
	return l, nil
}

// unmap has to come with closing the file, as a mapping also keeps the locks.
func (l *ledger) unmap() {
	_ = unix.Munmap(l.mem)
	l.table, l.mem = nil, nil
}

var errFault = errors.New("the pools' ledger was cut short, or its disk is full")

// guard turns a fault in the mapping into an error. Allocation does not rule
// one out on a file system that copies on write.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		r := recover()
		if _, fault := r.(interface{ Addr() uintptr }); fault {
			err = errFault
		} else if r != nil {
			panic(r)
		}
	}()
	return f()
}
