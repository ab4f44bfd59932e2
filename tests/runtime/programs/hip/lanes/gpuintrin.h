/* Takes the place of clang's header, so that the device library runs on the host. */

#include <stdint.h>

static uint32_t wave_size, lane, block_id;
static uint64_t active_lanes, votes;

/* Lanes run one after another, so a ballot is right only once each has run before. */
static uint64_t __gpu_ballot(uint64_t mask, int vote) { return (votes |= (uint64_t)vote << lane) & mask; }

/* A wave of 32 lanes may have anything in the upper half. */
#define __gpu_lane_mask() (active_lanes | (wave_size == 32 ? 0x5a5aull << 40 : 0))
#define __gpu_num_lanes() wave_size
#define __gpu_lane_id() lane

/* The blocks of a launch form a grid of 2 by 2 by the rest. */
#define __gpu_num_blocks_x() 2
#define __gpu_num_blocks_y() 2
#define __gpu_block_id_x() (block_id % 2)
#define __gpu_block_id_y() (block_id / 2 % 2)
#define __gpu_block_id_z() (block_id / 4)
