# The campaign's job. $1 names a lock that no two of these runs may hold at once, or is "-".
# The kernel holds that lock until the last of the run's processes has gone.
alone=yes
if [ "$1" != - ]; then
    exec 9>>"lock-$1"
    flock -n 9 || alone=no
fi
luck=$((0x${YS_RUN_ID#????????} + YS_ATTEMPT))
code=$((luck % 3 ? 0 : luck % 100 + 1))
echo "$YS_RUN_ID $YS_SCHEDULE $YS_DUE_AT $YS_ATTEMPT $code $alone" >>witness
echo "some output"
[ -e hurry ] || sleep $((luck % 7 ? 0 : 2)).$((luck % 8))
exit $code
