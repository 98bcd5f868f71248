// What a work-item waits for. Sub-groups may stand at different barriers, which the driver's own
// cannot allow, so each work-item runs to its next one and the whole group then meets here.
enum { FINISHED, SUB_GROUP, WORK_GROUP };

// Who may go on: those waiting for their sub-group, or if there are none, all the others.
static uint next_turn(volatile local uint *votes, uint waits_for) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if ((get_local_id(0) | get_local_id(1) | get_local_id(2)) == 0) *votes = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_or(votes, waits_for);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint all = *votes;
    return all & SUB_GROUP ? SUB_GROUP : all;
}
