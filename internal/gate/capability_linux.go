package gate

import "golang.org/x/sys/unix"

// dropCapability keeps one of the first 32 capabilities from the command and
// all its descendants. Root regains at exec whatever the bounding set allows.
func (s *script) dropCapability(capability uintptr) {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := new([2]unix.CapUserData)
	bit := uint32(1) << capability
	if unix.Capget(header, &sets[0]) != nil || sets[0].Permitted&bit == 0 {
		return
	}
	const what = "drop CAP_SYS_RESOURCE"
	switch {
	case sets[0].Effective&(1<<unix.CAP_SETPCAP) != 0:
		s.add(what, unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability)
	case unix.Geteuid() == 0:
		// The bounding set is out of reach, but this too stops the regain.
		s.add(what, unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	}
	// The ambient set loses whatever leaves these.
	sets[0].Effective &^= bit
	sets[0].Permitted &^= bit
	sets[0].Inheritable &^= bit
	s.add(what, unix.SYS_CAPSET, addr(s, header), addr(s, sets))
}
