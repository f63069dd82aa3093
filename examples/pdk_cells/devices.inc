* sky130's core transistors, with the junctions of a single finger. Sizes are in µm.
.subckt nfet d g s b w=1 l=1
X1 d g s b sky130_fd_pr__nfet_01v8 w={w} l={l} ad={0.29*w} as={0.29*w} pd={2*w+0.58} ps={2*w+0.58}
.ends
.subckt pfet d g s b w=1 l=1
X1 d g s b sky130_fd_pr__pfet_01v8 w={w} l={l} ad={0.29*w} as={0.29*w} pd={2*w+0.58} ps={2*w+0.58}
.ends
