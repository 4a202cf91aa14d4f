orlop-plugin(1)

# NAME

orlop-plugin - start, inspect and check plugins for orlop

# SYNOPSIS

*orlop plugin new* _KIND_ _NAME_

*orlop plugin info* _FILE_

*orlop plugin crd* _FILE_

*orlop plugin check* _FILE_ [_OPTION_]...

# DESCRIPTION

*orlop*(1) runs this program for the commands above. It runs the plugin's code in a child
process, so a crash there is only a finding.
Run it that way, not by its own name. It needs no running agent.

*new* _KIND_ _NAME_
	Make the folder _NAME_, with a plugin that builds and works. _KIND_ is _volume_,
	_filesystem_, _stats_, _schedule_ or _service_.

*info* _FILE_
	Show what a plugin offers, and its settings.

*crd* _FILE_
	Print the CustomResourceDefinitions that Kubernetes needs for the plugin's kinds.

*check* _FILE_
	Run the conformance kit on a plugin. Storage is really made, written and destroyed, which
	needs root.

# OPTIONS OF CHECK

*--set* _KEY_=_VALUE_
	A setting of the plugin. It may be repeated.

*--parameter* _KEY_=_VALUE_
	A class parameter. It may be repeated.

*--raw*
	Ask for raw devices.

*--existing* _HANDLE_
	Storage to *overwrite*, if the plugin cannot create any.

*--type* _TYPE_
	The type of filesystem or volume to try.

*--expression* _EXPR_
	A schedule to try. It may be repeated.

*--only* _WORDS_
	Run only the checks whose names have these words.

*--verbose*
	Show the plugin's log.

# EXIT STATUS

0 for success, 1 for a failure, 2 for a mistake in the command line.

# EXAMPLE

	orlop plugin check build/acme.so --set pool_dir=/srv/test

# SEE ALSO

*orlop*(1), and _docs/plugins.md_ in _/usr/share/doc/orlop_.
