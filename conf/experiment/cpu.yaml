# @package _global_
# Each model file gives its own smaller sizes, as ${full_or_cpu:FULL,SMALL}.
cpu_sized: true
