// Shell completion. Each shell's script only passes the typed words to `steward __complete`, which answers as kubectl's
// own completion does: a candidate and its description on each line, and then a directive.
import { basename } from 'node:path';
import { Argument, type Command } from 'commander';

/** The directives that end an answer. */
export const FILES = ':0';
export const NO_FILES = ':4';

const SCRIPTS: Record<string, string> = {
  bash: `_steward() {
  local line words
  read -r -a words <<< "\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      '${FILES}') compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("\${line%%$'\\t'*}") ;;
    esac
  done < <("$1" __complete "\${words[@]:1}" 2>/dev/null)
}
complete -F _steward steward`,

  zsh: `#compdef steward
_steward() {
  local -a lines
  lines=("\${(@f)$(\${words[1]} __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P '--*='
  if [[ \${lines[-1]} == '${FILES}' ]]; then
    _files
  else
    lines=("\${(@)\${(@)lines[1,-2]}/$'\\t'/:}")
    _describe steward lines
  fi
}
if [[ \${funcstack[1]} == _steward ]]; then _steward; else compdef _steward steward; fi`,

  fish: `function __steward_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l lines ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    if test "$lines[-1]" = '${FILES}'
        __fish_complete_path "$current"
    else
        set -l flag (string match -r -- '^--[^=]*=' "$current")
        printf '%s\\n' "$flag"(string match -v ':*' -- $lines)
    end
end
complete -c steward -f -a '(__steward_complete)'`,
};

export function addCompletionCommand(program: Command): void {
  program
    .command('completion')
    .summary('print the script that completes commands and names in a shell')
    .description('Prints the script that completes commands, flags, namespaces, operators and packages.')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .addHelpText(
      'after',
      `
Examples:
  $ source <(steward completion bash)      # in ~/.bashrc
  $ source <(steward completion zsh)       # in ~/.zshrc, after compinit
  $ steward completion fish | source       # in ~/.config/fish/config.fish

"kubectl steward" is completed by kubectl's own script, with no further step.`,
    )
    .action((shell: string) => console.log(SCRIPTS[shell]));
}

/** The words typed so far, if the program was called to complete the last one: by a shell's script, or by kubectl. */
export function wordsToComplete([, program = '', ...words]: string[]): string[] | undefined {
  if (basename(program).startsWith('kubectl_complete-')) return words;
  return words[0] === '__complete' ? words.slice(1) : undefined;
}
