.model nch nmos level=54 version=4.8 vth0={0.58+shift_n} toxe=3n toxm=3n ndep=3e17 u0=0.03
+ k1=0.4 k2=0 k3=0 lpe0=0 voff=-0.1 nfactor=1.2 eta0=0.02 cgso=2e-10 cgdo=2e-10
.model pch pmos level=54 version=4.8 vth0={-0.58-shift_p} toxe=3n toxm=3n ndep=3e17 u0=0.01
+ k1=0.4 k2=0 k3=0 lpe0=0 voff=-0.1 nfactor=1.2 eta0=0.02 cgso=2e-10 cgdo=2e-10
.model nch_lvt nmos level=54 version=4.8 vth0={0.42+shift_n} toxe=3n toxm=3n ndep=3e17 u0=0.03
+ k1=0.4 k2=0 k3=0 lpe0=0 voff=-0.1 nfactor=1.2 eta0=0.02 cgso=2e-10 cgdo=2e-10
.model pch_hvt pmos level=54 version=4.8 vth0={-0.78-shift_p} toxe=3n toxm=3n ndep=3e17 u0=0.01
+ k1=0.4 k2=0 k3=0 lpe0=0 voff=-0.1 nfactor=1.2 eta0=0.02 cgso=2e-10 cgdo=2e-10
