orlop(1)

# NAME

orlop - manage volumes and scheduled jobs

# SYNOPSIS

*orlop* [*--socket* _PATH_] [*-n* _NAMESPACE_] [*--timeout* _TIME_] _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Talks to *orlopd*(8). A command that changes something waits until that is true, and fails with the
cause. *orlop help* _COMMAND_ shows its options and examples.

# COMMANDS

*create*, *mount*, *unmount*, *grow*, *set*
	Make a volume or adopt a disk, mount it, enlarge it, and set how far it grows by itself.

*snapshot*, *revert*
	Keep a volume's content as it is now, and go back to that.

*export*, *import*, *move*
	Write a volume as a tar stream, make one from that, and take one to another class or a
	smaller size.

*apply*, *get*, *describe*, *events*, *delete*, *undelete*
	Work with Kubernetes objects. *describe* says what a claim is waiting for, and *undelete*
	calls off a deletion that has not yet destroyed the data.

*diff*, *label*, *annotate*, *wait*
	As kubectl's. *-l* selects objects by their labels.

*get pools*, *describe pool*
	Show each pool's space, the volumes and snapshots that take it, and when it runs out.

*top*, *stats*
	Show how full the volumes are, and what the node and its pods use.

*run*, *logs*, *suspend*, *resume*, *schedule*
	Work with CronJobs.

*notify test*
	Send a test to whoever is told of warnings, if the notify service is on.

*doctor*, *recover*, *plugin*, *version*, *help*
	Check the agent, bring orphaned volumes back, and list, start or check plugins.

# ENVIRONMENT

*ORLOP_SOCKET*
	Where the agent listens, if not at _/run/orlop/orlop.sock_.

# EXIT STATUS

0 for success, 1 for a failure, 2 for a mistake in the command line. *diff* exits with 1 for a
difference and 2 for a failure.

# EXAMPLE

	orlop create data --size 1Gi --mount /srv/data --limit 100Gi

# SEE ALSO

*orlopd*(8), *orlop-plugin*(1), and the manual in _/usr/share/doc/orlop_.
