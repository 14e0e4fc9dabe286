package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/watershed-hpc/watershed/streams"
)

const textWidth = 80

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [NAME]",
		Short: "List the filters, codecs, policies, transports and file systems",
		Long: `List what a job file may name. With a name, describe it in full, with its ports
and options. With the name of a kind, such as filters, describe all of that kind.`,
		Example: `  watershed list
  watershed list exec
  watershed list codecs
  watershed list read`,
		Args: takes(0, 1, ""),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if len(args) == 0 {
				names = catalogNames()
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				listAll(cmd.OutOrStdout())
				return nil
			}
			return listNamed(cmd.OutOrStdout(), args[0])
		},
	}
}

// word is the section's title as it is typed.
func (s Section) word() string { return strings.ReplaceAll(strings.ToLower(s.Title), " ", "-") }

func catalogNames() []string {
	var names []string
	for _, s := range Catalog() {
		names = append(names, s.word())
		for _, item := range s.Items {
			names = append(names, item.Name)
		}
	}
	return names
}

func listAll(w io.Writer) {
	for _, s := range Catalog() {
		fmt.Fprintf(w, "%s (%s)\n", s.Title, s.Usage)
		for _, item := range s.Items {
			wrap(w, fmt.Sprintf("  %-12s ", item.Name), item.Summary())
			var options []string
			for _, o := range item.Options {
				options = append(options, o.Name)
			}
			if options != nil {
				wrap(w, strings.Repeat(" ", 15), "Options: "+strings.Join(options, ", "))
			}
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, `"watershed list NAME" describes one in full.`)
}

func listNamed(w io.Writer, name string) error {
	found := false
	for _, s := range Catalog() {
		for _, item := range s.Items {
			if item.Name != name && s.word() != name {
				continue
			}
			if found {
				fmt.Fprintln(w)
			}
			found = true
			describe(w, s.Kind, item)
		}
	}
	if !found {
		return usageError{streams.Unknown("name", name, catalogNames())}
	}
	return nil
}

func describe(w io.Writer, kind string, item Item) {
	fmt.Fprintf(w, "%s (%s)\n", item.Name, kind)
	wrap(w, "  ", item.Doc)
	if item.Facts != nil {
		fmt.Fprintln(w)
		wrap(w, "  ", strings.Join(item.Facts, " "))
	}
	if item.Options != nil {
		fmt.Fprintln(w)
	}
	for _, o := range item.Options {
		fmt.Fprintf(w, "  %s (%s)\n", o.Name, Takes(o))
		wrap(w, "      ", o.Doc)
	}
}

// wrap prints text after a prefix, with later lines indented as far.
func wrap(w io.Writer, prefix, text string) {
	line, empty := prefix, true
	for word := range strings.FieldsSeq(text) {
		if !empty && utf8.RuneCountInString(line+word) > textWidth {
			fmt.Fprintln(w, strings.TrimRight(line, " "))
			line = strings.Repeat(" ", utf8.RuneCountInString(prefix))
		}
		line, empty = line+word+" ", false
	}
	if line = strings.TrimRight(line, " "); line != "" {
		fmt.Fprintln(w, line)
	}
}
