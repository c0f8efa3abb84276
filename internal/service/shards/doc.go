// Package shards shares a group's shards among its workers, each of which is one call of Run.
//
// Safety rests on locks alone. A shard is a lock, which its worker keeps until the shard's function
// has returned (shard.go). And a worker owns nothing outside the interlock, which never admits two
// counts at once (interlock.go).
//
// All else only decides who asks for which lock. Each worker publishes an offer in a directory, and
// waits for its turn as the planner (planner.go). The planner follows the offers, computes a [Plan]
// whenever the workers change, and publishes an order for each worker whose share has changed. A worker
// follows only its own orders, and repeats its share in its offer, from which the next planner starts.
// So a change costs a few messages for each share that it touches, and rest costs none.
//
// A worker without a planner keeps its share. A planner that sees only some of the workers gives
// those too much, and they wait for locks until it sees the rest. It takes nothing away from the others.
package shards
