# Runs one job and records how it ended, with or without a daemon. claim.py describes the claim file.
# On macOS the shell is bash 3.2, so use only what its manual promises.
# Arguments: FOLDER BOOT SANDBOX MARK BLOCKS CAT SLEEP COMMAND...
# Headless, descriptors 1 and 2 are the two ends of one pipe. BLOCKS is 0 on a terminal, where nothing is logged.
# Variables have a prefix because assigning to one that the job's environment holds would change it for the job.
_v_folder=$1 _v_boot=$2 _v_sandbox=$3 _v_mark=$(($4 + $$)) _v_blocks=$5 _v_cat=$6 _v_sleep=$7
_v_claim=$1/claim _v_copier=0 _v_copied=0
shift 7
exec 3<&2 2>/dev/null
trap : INT QUIT

[ -s "$_v_claim" ] && exit 1
echo "claim $$ $_v_boot $_v_sandbox" >>"$_v_claim" || exit 1
read -r _v_word _v_pid _v_word <"$_v_claim"
[ "$_v_pid" = $$ ] || exit 1

# Descendants inherit the mark, wherever they move. Linux keeps it in the limit on file locks, which it does not
# enforce, which survives a cleared environment, and which only root can raise. dash and bash name it differently.
ulimit -w "$_v_mark" || ulimit -x "$_v_mark" || export VIVA_RUN_MARK="$_v_mark"

if [ "$_v_blocks" = 0 ]; then
    # bash 3.2 sources as many bytes as a file's size, and so none from a pipe. The text's last line sets _v_whole.
    _v_whole=0
    eval "$("$_v_cat" "$_v_folder/environment")"
    [ "$_v_whole" = 1 ] || exit 1
    # Ctrl-C goes to the whole group, and must not end bubblewrap. The command gets the signals back inside.
    [ "$_v_sandbox" = bubblewrap ] && trap '' INT QUIT
else
    # The copier is born deaf: on a busy machine the command may end, and its group get TERM, before it has run at all.
    trap '' HUP INT QUIT TERM XFSZ
    # The command never holds the log itself, so it can neither truncate it nor write past the limit.
    (
        # bash 3.2 counts in 1,024 bytes, even as sh.
        case $BASH_VERSION in 3.*) _v_blocks=$(((_v_blocks + 1) / 2)) ;; esac
        ulimit -f "$_v_blocks"
        LC_ALL=C exec "$_v_cat" <&3 3<&- >>"$_v_folder/output.log"
    ) &
    _v_copier=$!
    trap - HUP TERM XFSZ
    trap : INT QUIT
fi
# An unconfined command can reach the launcher with `kill 0`. Otherwise a TERM means that the system is shutting down,
# and whatever the command then exits with is no result.
[ "$_v_sandbox" = none ] && trap : TERM
exec 3<&-

echo "started $_v_copier" >>"$_v_claim"
(exec "$@" 2>&1)
_v_code=$?
trap '' HUP INT QUIT TERM
exec >&-

if [ "$_v_sandbox" != bubblewrap ]; then
    # No pid namespace has ended the descendants, and one that left the group may hold the pipe open for ever.
    kill -s TERM -- -$$
    [ "$_v_copier" = 0 ] || { "$_v_sleep" 2 && kill -s ALRM "$_v_copier"; } &
fi
if [ "$_v_copier" != 0 ]; then
    wait "$_v_copier"
    _v_copied=$?
fi
echo "exit $_v_code $_v_copied" >>"$_v_claim"
[ "$_v_sandbox" = bubblewrap ] || kill -s KILL -- -$$
